"""How large is the effect of one column on another?"""
