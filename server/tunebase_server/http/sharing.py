"""Lets the requests that come at once for one problem share the work."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

import msgspec

QuestionT = TypeVar("QuestionT")
AnswerT = TypeVar("AnswerT")


class SharedAnswers(Generic[QuestionT, AnswerT]):
    """Answers the questions on one subject in rounds, one round at a time, on threads of its own.

    A question joins the next round, never one under way, so its answer reflects all that came before it.
    """

    def __init__(
        self, answer_all: Callable[[Sequence[QuestionT]], list[AnswerT]], threads: int, name: str
    ) -> None:
        self._answer_all = answer_all
        self._threads = ThreadPoolExecutor(threads, name)
        # By subject: the next round's distinct questions and its answers, both by the question's JSON.
        self._waiting: dict[bytes, tuple[dict[bytes, QuestionT], asyncio.Task[dict[bytes, AnswerT]]]] = {}
        self._running: dict[bytes, asyncio.Future[list[AnswerT]]] = {}

    async def answer(self, about: object, question: QuestionT) -> AnswerT:
        subject, text = msgspec.json.encode(about), msgspec.json.encode(question)
        if subject not in self._waiting:
            self._waiting[subject] = {}, asyncio.create_task(self._round(subject))
        questions, answers = self._waiting[subject]
        questions[text] = question
        return (await asyncio.shield(answers))[text]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _round(self, subject: bytes) -> dict[bytes, AnswerT]:
        while subject in self._running:
            await asyncio.wait([self._running[subject]])
        questions, _ = self._waiting.pop(subject)
        work = asyncio.wrap_future(self._threads.submit(self._answer_all, list(questions.values())))
        self._running[subject] = work
        work.add_done_callback(lambda _: self._running.pop(subject))
        return dict(zip(questions, await work, strict=True))
