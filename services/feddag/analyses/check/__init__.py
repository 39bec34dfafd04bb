"""Does a user's diagram hold in the data?"""
