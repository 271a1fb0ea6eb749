import base64
import re
from html.parser import HTMLParser

from osgeo import gdal
from support import box, raster_job, summary, tilewood, write_shapes


def tags(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_the_page_stands_alone_and_holds_the_results(simulated):
    page = (simulated / "out/report.html").read_text()
    links = [value for _, attributes in tags(page) for name, value in attributes.items() if name in ("src", "href")]
    assert len(links) >= 4 and all(link.startswith("data:image/png;base64,") for link in links)
    gdal.FileFromMemBuffer("/vsimem/map.png", base64.b64decode(links[0].split(",")[1]))
    assert gdal.Open("/vsimem/map.png").ReadAsArray().shape == (4, 144, 144)
    assert f"{summary(simulated / 'out')['accuracy']['holdout']['rmse']:.3g}" in page and "Egorov" in page
    assert not re.search(r"\b(nan|inf|null)\b", re.sub(r"base64,[^\"]*|<pre>.*</pre>", "", page, flags=re.S))


def test_names_stay_text(tmp_path):
    name = "<script>x('&\")"
    (folder := tmp_path / name).mkdir()
    write_shapes(folder / "zones.gpkg", [(box(0, 0, 9, 9), {"name": name})])
    compare = {"cases": {name: {"model.trees": 6}, "</svg><script>": {"model.trees": 7}}}
    path, _, _ = raster_job(
        folder, (20, 30), report={"title": name}, zones={"path": "zones.gpkg", "field": "name"}, compare=compare
    )
    tilewood("run", path)
    page = (folder / "out/report.html").read_text()
    assert "script" not in [tag for tag, _ in tags(page)] and page.count("&lt;script&gt;") > 5


def test_bars_carry_their_figures(simulated):
    page = (simulated / "out/report.html").read_text()
    bars = dict(re.findall(r"<span>([^<]*)</span><span><i [^>]*></i></span><span>([^<]*)</span>", page))
    name, share = max(summary(simulated / "out")["model"]["importance"].items(), key=lambda pair: pair[1])
    assert abs(float(bars[name].removesuffix(" %")) - 100 * share) < 0.51
    assert all(re.fullmatch(r"-?[\d.]+ \S*", text) for text in bars.values())
