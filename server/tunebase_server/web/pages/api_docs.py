"""Swagger UI, from the files of an installed package. Like the document that it shows, it needs no token."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from tunebase_server.web.rendering import render

router = APIRouter()


@router.get("/docs")
def api_docs(request: Request) -> Response:
    return render(request, "api_docs.html", {})


@router.get("/static/swagger-ui.css")
@router.get("/static/swagger-ui-bundle.js")
def swagger_file(request: Request) -> Response:
    name = request.scope["route"].path.removeprefix("/static/")
    path = files("fastapi_offline") / "static" / name
    return FileResponse(str(path), headers={"Cache-Control": "max-age=86400"})
