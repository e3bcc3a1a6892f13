"""Styles and scripts, from the installed packages. An address changes when its content does."""

import gzip
import hashlib
import re
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)

_FILES = {
    "console.css": ("steward.web", "static", "text/css"),
    "charts.js": ("steward.web", "static", "text/javascript"),
    "refresh.js": ("steward.web", "static", "text/javascript"),
    "icon.svg": ("steward.web", "static", "image/svg+xml"),
    "plotly.min.js": ("plotly", "package_data", "text/javascript"),
}


@dataclass(frozen=True, slots=True)
class _Asset:
    body: bytes
    compressed: bytes
    version: str
    media_type: str


@cache
def _load(name: str) -> _Asset:
    package, folder, media_type = _FILES[name]
    body = (files(package) / folder / name).read_bytes()
    return _Asset(body, gzip.compress(body, 6), hashlib.sha256(body).hexdigest()[:12], media_type)


def address(name: str) -> str:
    return f"/static/{name}?v={_load(name).version}"


@cache
def map_styles_id() -> str:
    """Plotly adds inline styles for maps, which the policy forbids, unless this id is taken."""
    found = re.search(rb'getElementById\("([0-9a-f]{64})"\)', _load("plotly.min.js").body)
    return found[1].decode() if found else "no-map-styles"


@router.get("/static/{name}")
def static(request: Request, name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    asset = _load(name)
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" not in request.headers.get("accept-encoding", ""):
        return Response(asset.body, 200, headers, asset.media_type)
    return Response(asset.compressed, 200, headers | {"Content-Encoding": "gzip"}, asset.media_type)
