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
