"""Opening report.html as a file, as its readers do."""

from contextlib import contextmanager

from tests.browser.screens import watched_tab

# The least size at which any name that can be seen is drawn, in pixels.
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("svg text")]
  .filter((text) => text.checkVisibility())
  .map((text) => {
    const { a, b } = text.getScreenCTM();
    return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
  }))"""
# Words of text that end on another line than they begin.
BROKEN_WORDS = """() => {
  const [walker, range, broken] = [document.createTreeWalker(document.body, 4), new Range(), []];
  while (walker.nextNode()) {
    for (const word of walker.currentNode.data.matchAll(/[a-z]{2,}/gi)) {
      range.setStart(walker.currentNode, word.index);
      range.setEnd(walker.currentNode, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


@contextmanager
def report_tab(browser, folder, **options):
    """Yield a function that shows a result's report in one tab, which may fetch nothing else."""
    file = folder / "report.html"
    with watched_tab(browser, file.as_uri(), **options) as page:

        def show(result):
            file.write_bytes(result.files()["report.html"])
            page.goto(file.as_uri())
            return page

        yield show
