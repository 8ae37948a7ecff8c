"""Serving the experiment, and saving its answers.

A page holds one WebSocket, at answers/KEY, for as long as it is open, and that is its claim on the
subject. It is first sent {"answers": […]}, all that are saved. Each {"trial": N, "answer": {…}}
that it sends is acknowledged once it is on disk, with {"others": […]}: after a test block, the
other subjects' scores in it. Anything refused gets {"problem": "…"}, and the socket is closed.
"""

import asyncio
import ipaddress
import json
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

import filelock
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

from observerzoo.errors import InputError
from observerzoo.experiment.responses import Responses, is_answer
from observerzoo.experiment.site import Site

MAX_MESSAGE_BYTES = 1024
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# jsPsych styles its elements inline, and its style sheet holds its font.
_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; font-src data:; img-src data:; "
    "frame-ancestors 'none'"
)


def serve(site: Site, host: str, port: int, ready: Callable[[str], object]) -> None:
    """Serve until interrupted. `ready` is given the page's address once it can be opened."""
    responses = {schedule.key: Responses(schedule) for schedule in site.schedules}
    folder = next(iter(responses.values())).path.parent
    folder.mkdir(exist_ok=True)
    application = Application(
        [(r"/answers/(\w+)", _Answers), (r"/(.*)", _Files)],
        site=site,
        responses=responses,
        claims={},
        host_names={"localhost", host.lower(), socket.gethostname().lower()},
        websocket_max_message_size=MAX_MESSAGE_BYTES,
        websocket_ping_interval=10,  # Frees the subject of a computer that has vanished.
        log_function=lambda handler: None,
    )
    try:
        with filelock.FileLock(folder / ".lock", blocking=False):
            asyncio.run(_listen(application, host, port, ready))
    except filelock.Timeout:
        raise InputError(f"{folder.parent} is being served already. Use that server.") from None


async def _listen(
    application: Application, host: str, port: int, ready: Callable[[str], object]
) -> None:
    try:
        sockets = bind_sockets(port, host)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). "
            "Choose another --port, or check --host."
        ) from error
    HTTPServer(application, max_body_size=MAX_MESSAGE_BYTES).add_sockets(sockets)
    address, port = sockets[0].getsockname()[:2]
    name = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
    ready(f"http://{f'[{name}]' if ':' in name else name}:{port}/")
    await asyncio.Event().wait()


class _Handler(RequestHandler):
    def prepare(self) -> None:
        """Refuse a name that is not ours: another site could point its own at this computer."""
        with suppress(ValueError):
            ipaddress.ip_address(self.request.host_name.strip("[]"))
            return
        if self.request.host_name not in self.settings["host_names"]:
            raise HTTPError(403)


class _Files(_Handler):
    def get(self, address: str) -> None:
        address = address or "index.html"
        if (contents := self.settings["site"].get(address)) is None:
            raise HTTPError(404)
        self.set_header("Content-Type", f"{_TYPES[PurePosixPath(address).suffix]}; charset=utf-8")
        self.set_header("Content-Security-Policy", _POLICY)
        self.set_header("Cross-Origin-Resource-Policy", "same-origin")
        self.set_header("Cache-Control", "no-cache")
        self.write(contents)


class _Answers(_Handler, WebSocketHandler):
    key = ""

    def prepare(self) -> None:
        super().prepare()
        if self.request.headers.get("Origin", "").partition("://")[2] != self.request.host:
            raise HTTPError(403)

    async def open(self, *args: str, **kwargs: str) -> None:
        (self.key,) = args
        if self.key not in self.settings["responses"]:
            await self._refuse(
                "The server is now running another design. Start it on the same one."
            )
        elif self.settings["claims"].setdefault(self.key, self) is not self:
            await self._refuse("elsewhere")
        else:
            await self._reply(self._saved)

    async def on_message(self, message: str | bytes) -> None:
        if self.settings["claims"].get(self.key) is self:
            await self._reply(lambda own: self._save(own, message))

    def on_close(self) -> None:
        if self.settings["claims"].get(self.key) is self:
            del self.settings["claims"][self.key]

    def _saved(self, own: Responses) -> dict[str, object]:
        own.read()
        return {"answers": own.answers}

    def _save(self, own: Responses, message: str | bytes) -> dict[str, object]:
        table, trial = own.schedule.table, len(own.answers)
        sent = json.loads(message)
        if not (isinstance(sent, dict) and is_answer(sent.get("answer"))):
            raise InputError("That is not an answer.")
        if sent.get("trial") != trial or trial == len(table):
            raise InputError("That is not the next trial.")
        own.add(sent["answer"])
        block = table[["session_number", "block_number"]].iloc[trial : trial + 2].to_numpy()
        if len(block) == 2 and (block[0] == block[1]).all():
            return {"others": []}
        same = table[["rho", "sigma_s", "block_number"]].iloc[trial]
        scores = (one.score(*same) for one in self.settings["responses"].values() if one is not own)
        return {"others": sorted(score for score in scores if score is not None)}

    async def _reply(self, action: Callable[[Responses], dict[str, object]]) -> None:
        try:
            await self._send(action(self.settings["responses"][self.key]))
        except ValueError as error:
            await self._refuse(str(error))
        except OSError as error:
            await self._refuse(
                f"The server cannot save ({error.strerror}). Check that its disk has room, and "
                "that no other program has the file open."
            )

    async def _refuse(self, problem: str) -> None:
        self.on_close()
        await self._send({"problem": problem})
        self.close()

    async def _send(self, message: dict[str, object]) -> None:
        with suppress(WebSocketClosedError):  # The page has gone, and the next asks what is saved.
            await self.write_message(message)
