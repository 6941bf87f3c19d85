import zipfile

from playwright.sync_api import expect

from tests.exports.project import FIXED
from tests.web.checks import assert_accessible, assert_fits_a_phone


def test_details_are_replaced_in_the_preview_and_the_download_passes(story, page):
    page.goto(f"{story.server.url}/replays/{story.good}/export")
    expect(page.locator("#texts")).to_contain_text("Zoë Adams")
    expect(page.locator("#texts")).to_contain_text("<b>")
    assert_accessible(page)

    page.get_by_label("Detail 1").fill("Zoe Adamz")
    page.get_by_label("Stand-in 1").fill("Jane Doe")
    page.get_by_label("Stand-in 1").press("Enter")
    expect(page.get_by_text("not found")).to_be_visible()
    page.get_by_role("button", name="Download").click()
    expect(page.get_by_role("alert")).to_contain_text("not in the recording")

    page.get_by_label("Detail 1").fill("Zoë Adams")
    page.get_by_role("button", name="Replace and preview").click()
    expect(page.locator("#texts")).to_contain_text("Jane Doe")
    page.get_by_label("zoe@customers.example").check()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert_fits_a_phone(page)

    with zipfile.ZipFile(download.value.path()) as archive:
        archive.extractall(story.folder / "downloaded")
        both = b"".join(map(archive.read, archive.namelist()))
    assert b"Adams" not in both and b"zoe@" not in both
    assert "1 passed" in story.pytest("downloaded", env=FIXED).stdout
