"""Checks a request before any work is done for it."""

import hmac
from dataclasses import dataclass, field
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.requests import ClientDisconnect

from imrag.runtime.addresses import host_of, is_loopback

Body = TypeVar("Body", bound=BaseModel)


@dataclass(frozen=True, kw_only=True)
class Guard:
    token: str | None = field(repr=False)
    loopback: bool
    max_body_bytes: int

    def refusal(self, request: Request) -> HTTPException | None:
        if self.token is not None:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), self.token.encode()):
                cause = "this server needs the header 'Authorization: Bearer TOKEN', with its own token"
                return HTTPException(401, cause, headers={"WWW-Authenticate": "Bearer"})
            return None
        # A web page can point a name of its own at 127.0.0.1, and so read the documents through the user's browser.
        if self.loopback and not is_loopback(host_of(f"//{request.headers.get('host', 'localhost')}")):
            return HTTPException(403, "without a token, this server answers only to localhost or 127.0.0.1")
        return None

    async def read(self, request: Request, shape: type[Body]) -> Body:
        """Reads JSON whatever the content type says, since `curl -d` says otherwise."""
        if refusal := self.refusal(request):
            raise refusal
        content, announced = bytearray(), int(request.headers.get("content-length", 0))
        try:
            if announced <= self.max_body_bytes:
                async for piece in request.stream():
                    content += piece
                    if len(content) > self.max_body_bytes:
                        break
        except ClientDisconnect as error:
            raise HTTPException(400, "the body was cut short") from error
        if max(announced, len(content)) > self.max_body_bytes:
            raise HTTPException(413, f"the body is larger than the limit of {self.max_body_bytes:,} bytes")
        try:
            return shape.model_validate_json(content.removeprefix(b"\xef\xbb\xbf"), strict=True)
        except ValidationError as error:
            fault = error.errors()[0]
            cause = f"{'.'.join(map(str, fault['loc'])) or 'the body'}: {fault['msg']}"
            raise HTTPException(400 if fault["type"] == "json_invalid" else 422, cause) from error
