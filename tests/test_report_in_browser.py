from contextlib import contextmanager

import numpy as np
import pandas as pd
from helpers import close, random_table, table
from reports import Report

import deviance as dv


@contextmanager
def opened(browser, report):
    """On a phone. Nothing may be logged, thrown, asked or fetched, and nothing may run off the side."""
    page, events = browser.new_page(viewport={"width": 360, "height": 740}), []
    for name in ("console", "pageerror", "dialog", "popup"):
        page.on(name, lambda event: events.append(event))
    page.on("request", lambda request: request.url.startswith("data:") or events.append(request.url))
    page.goto(report.path.as_uri())
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.close()
    assert events == [report.path.as_uri()]


def shown(page):
    cells = page.evaluate("[...document.querySelectorAll('[data-cell]')].map(c => [c.dataset.cell, c.textContent])")
    return {name: float(text.replace(",", "").rstrip("%").replace("–", "nan")) for name, text in cells}


def check_slider(page, held_out, event, thresholds, weights=None):
    for at, threshold in enumerate(thresholds):
        if at:
            page.locator("#threshold").fill(f"{threshold:g}")
        expected = dv.confusion(held_out["actual"], held_out[f"p_{event}"], threshold, positive=event, weights=weights)
        (other,), cells = set(expected.classes) - {event}, shown(page)
        places = {"tp": (event, event), "fp": (event, other), "fn": (other, event), "tn": (other, other)}
        assert cells["threshold"] == threshold
        assert [cells[name] for name in places] == [expected.table.loc[place] for place in places.values()]
        for rate in ("sensitivity", "specificity", "precision", "accuracy"):
            close(cells[rate], 100 * expected[rate], atol=0.0501)
        point = [float(page.get_attribute("#point", name)) for name in ("cx", "cy")]
        close(point, [1 - expected.specificity, expected.sensitivity], atol=1e-4)


def test_the_slider_agrees_with_confusion(browser, tmp_path):
    model = dv.glm("y ~ x1 + x2 + x3 + x5", table("german"))
    with opened(browser, Report.of(model, tmp_path)) as page:
        check_slider(page, dv.validate(model).predictions, 1, [0.5, 0, 0.07, 0.29, 0.57, 0.83, 1])
        assert page.evaluate("[...document.querySelectorAll('.grid')].every(g => g.scrollWidth <= g.clientWidth)")
        page.emulate_media(media="print")
        assert page.locator("#threshold").is_hidden() and page.locator("#confusion").is_visible()
        page.emulate_media(media="screen")


def test_the_slider_with_ties_weights_and_the_first_class_as_event(browser, tmp_path):
    """A forest of four trees gives probabilities that fall exactly on thresholds."""
    rows, plan = random_table(200), dv.kfold(2, repeats=2)
    model = dv.forest("event ~ x + z", rows, trees=4, weights="w", positive=0).with_threshold(0.3127)
    held_out = dv.validate(model, plan).predictions
    with opened(browser, Report.of(model, tmp_path, resampling=plan)) as page:
        check_slider(page, held_out, 0, [0.3127, 0.25, 0.251, 0.5, 0.75, 1], rows["w"].to_numpy()[held_out["row"]])


def test_names_stay_text(browser, tmp_path):
    rows = random_table(120)
    name, response = "</script><script>document.title='ran'</script>", "{{ 7 * 191 }} {x} $\\frac$ 결과"
    levels = ["<img src=absent.png onerror=alert(1)>", "'><b id=made>\"", "--><!--" + "긴이름" * 40]
    frame = pd.DataFrame(
        {name: np.take(levels, rows["few"].cat.codes), response: np.take(levels, rows["event"]), "=1+1": rows["x"]}
    )
    model, title = dv.glm(f"`{response}` ~ .".replace("\\", "\\\\"), frame), "</title><b id=made>"
    report = Report.of(model, tmp_path, language="ko", title=title, resampling=dv.kfold(2))
    assert report.failures == [] and not any("<text" in each or "font-family" in each for each in report.figures)
    with opened(browser, report) as page:
        page.locator("#threshold").fill("0.2")
        assert page.title() == title and shown(page)["threshold"] == 0.2
        assert page.locator("#made").count() == 0 and page.locator("script").count() == 1
        assert page.locator("img").count() == len(report.figures)
        text = page.inner_text("main")
        assert all(each in text for each in (name, response, *levels[:2]))
    exec(report.code, names := {"data": frame, "print": str})
    assert names["model"].coef.equals(model.coef)
