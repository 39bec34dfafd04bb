"""The Flower apps of `benchmarks.federation`, which time rounds that compute nothing."""

import json
import threading
import time
from pathlib import Path

from flwr.app import Context, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

from feddag.flower.run_config import RunConfig
from feddag.server.courier import Courier
from feddag.site.protocol import Close, pack

server, stock_client = ServerApp(), ClientApp()


@stock_client.query()
def echo(message: Message, context: Context) -> Message:
    return Message(RecordDict(), reply_to=message)


@server.main()
def time_rounds(grid: Grid, context: Context) -> None:
    config = RunConfig.read(context.run_config)
    courier = None if config.keys["stock"] else Courier(grid, threading.Event(), print)
    seconds = []
    for number in range(config.keys["rounds"] + 1):
        start = time.perf_counter()
        if courier:
            # A site parses this, writes its audit log and replies, with no work in between.
            request = pack(Close(run=str(number), resumable=True))
            outcomes = courier.exchange(request, config.registered, 60, 600)
            answered = sum(isinstance(outcome, bytes) for _, outcome in outcomes)
        else:
            messages = [Message(RecordDict(), node, "query") for node in config.registered]
            answered = sum(reply.has_content() for reply in grid.send_and_receive(messages))
        if answered != len(config.registered):
            raise RuntimeError(f"{answered} of {len(config.registered)} nodes answered")
        seconds.append(time.perf_counter() - start)
    Path(config.keys["report"]).write_text(json.dumps(seconds[1:]))  # the first wakes the nodes
