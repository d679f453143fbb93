"""Answers the steps and compensations that wait for an event. That needs none of their code."""

from collections.abc import Collection

from axil.codec.stored import keep_marks
from axil.core.catalog import Catalog
from axil.core.identity import Token, check_run_id
from axil.core.places import result_place
from axil.core.runs import Runs, find_step
from axil.errors import ConfigurationError, InvalidState, PayloadError, RunNotFound
from axil.machine import Answer
from axil.machine.state import Task
from axil.messaging import subscriptions, wire
from axil.messaging.database.engines import Database
from axil.messaging.handlers import Consumer, decoded
from axil.messaging.messages import REPLIES, PermanentFailure, QueuedMessage
from axil.messaging.options import App
from axil.messaging.pairing import commands, refusals


class Replies(Consumer):
    def __init__(
        self, app: App, database: Database, types: Collection[str], catalog: Catalog, runs: Runs
    ) -> None:
        super().__init__(app, database, REPLIES, types)
        self._catalog, self._runs = catalog, runs

    async def handle(self, message: QueuedMessage) -> None:
        app = self._app
        extensions = decoded(wire.load, message.body).head.extensions
        if extensions.get(wire.APP, app.source) != app.source:
            return  # This is checked first, since another app's reply may need that app's key.
        if wire.REPLY not in extensions:
            subscribers = await self._database.run(subscriptions.queues_by_type, write=False)
            if set(subscribers.get(message.type, ())) - {self.queue}:
                return  # It is an ordinary event too.
            raise PermanentFailure(
                f"It has no {wire.REPLY!r} attribute. Copy that from the request."
            )
        try:
            await self._answer(Token.parse(str(extensions[wire.REPLY])), self._opened(message))
        except (ConfigurationError, RunNotFound, InvalidState, PayloadError) as error:
            raise PermanentFailure(f"{type(error).__name__}: {error}") from None

    async def _answer(self, token: Token, envelope: wire.Envelope) -> None:
        snapshot = await self._runs.get(check_run_id(token.run_id))
        state, step = find_step(snapshot, self._catalog, token.step)
        node = state.graph.nodes[state.graph.positions[step]]
        waits = node.waits("undo" if token.compensation else "do")
        result = reason = details = None
        task, paired = commands.task_of(state, step, token.execution), False
        if waits is None or envelope.head.type not in (waits.success, waits.failure):
            return  # It only descends from the request, and has inherited its token.
        if envelope.head.type == waits.failure:
            reason, details = refusals.read(envelope)
        elif not token.compensation:
            codec = result_place(self._catalog.sagas.get(state.graph.saga), state.graph, step)
            result = codec.coerce(envelope.payload(codec.codec), f"the answer to step {step!r}")
            relayed = codec.relay(envelope.data, envelope.writer)
            result = relayed or keep_marks(result, envelope.data)
            if task is not None:
                paired = await commands.is_paired(
                    self._app, self._database, state, step, task, envelope.head
                )
        elif envelope.head.extensions.get(wire.SKIPPED) and _was_carried_out(task):
            return  # The receiver that did so has an undo to run, and will reply.
        execution = (token.execution, token.round)
        answer = Answer(step, result, reason, token.compensation, execution, paired, details)
        await self._runs.send(token.run_id, answer)


def _was_carried_out(task: Task | None) -> bool:
    return task is not None and task.answer is not None and task.answer.paired
