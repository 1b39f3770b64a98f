"""A ranker behind HTTP, in two processes that share one journal. It needs `pip install fastapi uvicorn`.

    mocrb-fit simulated --out hotels
    python examples/serve.py service hotels 8000
    curl 127.0.0.1:8000/rank --json '{"user": "ada", "weights": {"location": 1}}'
    curl 127.0.0.1:8000/health

In the place of `service` may stand a postgresql:// URL. Give its password in PGPASSWORD, since others can see commands.
It asks nobody who they are, so it listens on this machine alone: put it behind your own site.
"""

import os
import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from mocrb import InputError
from mocrb.agents import Ranker


class Visit(BaseModel, extra="forbid"):
    user: str | int | None = None
    candidates: list[str | int] | None = None
    k: int = 10
    weights: dict[str, float] | None = None
    exclude: list[str | int] = []
    recent: list[str | int] = []


class Response(BaseModel, extra="forbid"):
    page: str
    user: str | int | None = None
    items: list[str | int]
    clicked: list[str | int] = []
    rewards: dict[str, dict[str, float]] | None = None


def make_app() -> FastAPI:
    app, ranker = FastAPI(), Ranker.open(os.environ["RANKER_FOLDER"])
    ranker.rank_many([None])  # so that the first visitor does not wait for the kernels to load

    @app.post("/rank")
    def rank(visit: Visit) -> dict[str, Any]:
        page = ranker.rank(**dict(visit))
        return {"page": page.id, "items": page.items, "scores": page.scores, "worker": os.getpid()}

    @app.post("/feedback", status_code=204)
    def feedback(response: Response) -> None:
        ranker.feedback(**dict(response))

    @app.get("/health")
    def health() -> dict[str, Any]:
        ranker.check_health()
        return {"worker": os.getpid()}

    @app.exception_handler(InputError)
    def refuse(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503 if isinstance(error, OSError) else 422)

    return app


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("usage: python serve.py FOLDER_OR_URL SAVED_RANKER PORT")
    os.environ["RANKER_FOLDER"], start, port = sys.argv[1:]
    Ranker.open(os.environ["RANKER_FOLDER"], start).close()
    here = str(Path(__file__).parent)
    uvicorn.run("serve:make_app", factory=True, app_dir=here, host="127.0.0.1", port=int(port), workers=2)
