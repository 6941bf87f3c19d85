"""smtplib. `send_message` goes through `sendmail` too."""

import smtplib
from typing import Any

from flightreel import calls
from flightreel.integrations.effects.effect import Answered, Effect, guarding
from flightreel.integrations.hooks import Hook


def _sendmail(send: Any, server: Any, /, *args: Any, **kwargs: Any) -> Any:
    def sendmail(from_addr: Any, to_addrs: Any, msg: Any, *rest: Any, **options: Any) -> Any:
        text = msg if isinstance(msg, str) else msg.decode(errors="replace")

        def deliver(request: Any) -> Any:
            message = msg if request["message"] is text else request["message"].encode()
            return send(server, request["from"], request["to"], message, *rest, **options)

        result = calls.run(Effect("mail", {"from": from_addr, "to": to_addrs, "message": text}), deliver)
        return {} if isinstance(result, Answered) else result

    return sendmail(*args, **kwargs) if guarding() else send(server, *args, **kwargs)


def _data(send: Any, server: Any, /, msg: Any) -> Any:
    """The last of the commands that `sendmail` gives, for code that gives them itself."""
    if not guarding():
        return send(server, msg)
    text = msg if isinstance(msg, str) else msg.decode(errors="replace")
    return calls.run(Effect("mail", {"message": text}, fixed=True), lambda _: send(server, msg))


HOOKS = [Hook(smtplib.SMTP, "sendmail", _sendmail), Hook(smtplib.SMTP, "data", _data)]
