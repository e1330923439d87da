"""Makes ordinary pages of the tutorials that mkdocs-jupyter runs.

The plug-in brings JupyterLab's styles and scripts from other hosts, leaves links as they are
written, and runs in the project's folder. This hook gives each tutorial a folder of its own,
publishes the files that it writes there, and leaves the looks and the check of links to the site.
"""

import contextlib
import logging
import os
import posixpath
import re
import shutil
import tempfile
from pathlib import Path

from bs4 import BeautifulSoup
from matplotlib import image
from mkdocs.structure.files import File

log = logging.getLogger("mkdocs.hooks.tutorial_pages")
DPI = 150


def on_pre_page(page, config, files):
    if page.file.src_uri.endswith(".py"):
        render = page.render
        page.render = lambda config, files: _run(render, page, config, files)


def _run(render, page, config, files):
    # A tutorial saves its figures, so the kernel need not draw them a second time.
    os.environ["MPLBACKEND"] = "Agg"
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        Path("matplotlibrc").write_text(f"savefig.dpi: {DPI}\n")
        os.environ["JUPYTER_CONFIG_DIR"] = name
        if os.name == "posix":  # so that the kernel listens on no port, and does not warn of it
            Path("jupyter_config.json").write_text('{"KernelManager": {"transport": "ipc"}}')
        shutil.copy(Path(page.file.abs_src_path).with_name("simulated_kites.py"), name)
        given = set(os.listdir())
        render(config, files)

        soup = BeautifulSoup(page.content, "html.parser")
        written = [Path(x) for x in set(os.listdir()) - given if os.path.isfile(x)]
        _resolve_links(soup, page, config, files, written)
        page.content = "".join(_blocks(soup, page, written))
        for path in written:
            file = File.generated(config, page.url + path.name, content=path.read_bytes())
            files.append(file)
    page.present_anchor_ids = {heading["id"] for heading in soup.select("h1, h2, h3")}


def _blocks(soup, page, written):
    """Each cell's text, or its code, output and figures, in the markup that the theme styles."""
    for anchor in soup.select("a.anchor-link"):
        anchor["class"] = "headerlink"
    for cell in soup.select(".jp-Notebook > .jp-Cell"):
        if text := cell.select_one(".jp-RenderedMarkdown"):
            for block in text.select("div.highlight > pre"):
                block.wrap(soup.new_tag("pre"))
                block.name = "code"
            yield text.decode_contents()
            continue
        code = cell.select_one(".highlight-ipynb pre")
        yield f'<div class="highlight"><pre><code>{code.decode_contents()}</code></pre></div>'

        # Progress bars and the notice of compiling go to stderr too, and are merely left out.
        for message in cell.select('[data-mime-type$="stderr"]'):
            if "Warning" in message.text:
                log.warning("%s warns: %s", page.file.src_uri, message.text)
        if outputs := cell.select('[data-mime-type="text/plain"] pre'):
            printed = "".join(output.decode_contents() for output in outputs)
            yield f'<div class="output no-copy"><pre><code>{printed}</code></pre></div>'
        for name in re.findall(r'savefig\("(.+?)"', code.text):
            if Path(name) in written:
                height, width = (size * 110 // DPI for size in image.imread(name).shape[:2])
                yield (
                    f'<p><a href="{name}"><img src="{name}" width="{width}" height="{height}"'
                    f' alt="The figure {name}, which the next paragraph describes"></a></p>'
                )


def _resolve_links(soup, page, config, files, written):
    """Links are written as in the manual, or name a file that the tutorial writes."""
    page.links_to_anchors = {}
    for link in soup.select(".jp-RenderedMarkdown a[href]"):
        path, _, anchor = link["href"].partition("#")
        if not path or "://" in path or Path(path) in written:
            continue
        target = files.get_file_from_path(posixpath.normpath(f"tutorials/{path}"))
        if target is None:
            if config.plugins["mkdocs-jupyter"].config["execute"]:  # or else no file is written
                log.warning("%s links to %s, which does not exist", page.file.src_uri, path)
            continue
        if anchor:
            page.links_to_anchors.setdefault(target, {})[anchor] = link["href"]
        link["href"] = target.url_relative_to(page.file) + (f"#{anchor}" if anchor else "")
