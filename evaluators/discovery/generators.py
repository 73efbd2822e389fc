"""Stand-ins for random generators. In the thread of the search they follow its branches, and in others they are real.

The search never seeds or draws from a real generator. If another library draws from a global one, that is put back.
"""

import copy
import functools
import inspect
import pickle
import random
import sys
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from random import Random
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.random import Generator, RandomState, default_rng

from evaluators.discovery.branches import Branches, DrawRefusal
from evaluators.discovery.draws import GeneratorDraws, PythonDraws, RandomStateDraws
from evaluators.discovery.lessons import Lessons, Restart

# Each kind of generator: its draws, how to make one from a seed, and what people call it.
_GENERATORS: dict[type, tuple[type, Callable[[Any], Any], str]] = {
    Generator: (GeneratorDraws, default_rng, "np_random"),
    RandomState: (RandomStateDraws, RandomState, "np.random"),
    Random: (PythonDraws, Random, "random"),
}
GLOBAL_GENERATORS = (np.random.mtrand._rand, random._inst)
_TRIES = 20  # Another thread does not draw during this many runs in a row.
_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64", "SeedSequence")


class StandIn:
    """A generator, as the env sees it. `original` is the real one, or None if the env made it with no seed."""

    def __init__(self, generators: Generators, kind: type, original: Any) -> None:
        self.generators = generators
        self.kind = kind
        self.original = original
        self.seeded: Any = None  # A real generator, once the env has given this one a seed,
        self.seeded_in = 0  # and the run in which it did.
        self.was_followed = False
        self.is_private = False  # Whether it is an env's `np_random`, which no other thread has a reason to use.

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` asks for this."""
        return self.kind

    def __getattr__(self, name: str) -> Any:
        if not callable(getattr(self.kind, name)):
            return self.generators.attribute(self, name)
        vars(self)[name] = method = StandInMethod(self.generators.call, self, name)
        return method

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.generators.attribute(self, "__reduce_ex__")(protocol)


class StandInMethod(functools.partial[Any]):
    """A method of a stand-in, or a function that makes one."""


class Generators:
    """The stand-ins of one search.

    Attributes:
        level: A seed, while `reset` makes the level that it fixes. Those draws are real.
        is_real: Whether all draws are real, from generators of the search's own.
    """

    def __init__(self, branches: Branches, has_level: bool) -> None:
        self.level: int | None = None
        self.is_real = False
        self._branches = branches
        self._has_level = has_level
        self._thread: int | None = threading.get_ident()
        self._followed = {kind: draws(branches) for kind, (draws, _, _) in _GENERATORS.items()}
        self._real = {kind: make(k) for k, (kind, (_, make, _)) in enumerate(_GENERATORS.items())}
        self._stand_ins: dict[int, Any] = {}  # By the id of what each stands in for.

    def replacing(self, value: Any) -> Any:
        """Return the stand-in for a generator, one of its methods or a function that makes one, or else the value."""
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        if type(value) in _GENERATORS:
            return self._stand_ins.setdefault(id(value), StandIn(self, type(value), value))
        if type(value) in (types.MethodType, types.BuiltinMethodType) and type(value.__self__) in _GENERATORS:
            return getattr(self.replacing(value.__self__), value.__name__)
        return value

    def new(self, kind: type, original: Any = None) -> Any:
        """Return a stand-in for a generator that has just been made: `original`, if it was given a seed."""
        stand_in = StandIn(self, kind, original)
        stand_in.seeded, stand_in.seeded_in = original, self._branches.runs
        return stand_in

    def call(self, stand_in: StandIn, name: str, /, *arguments: Any, **named: Any) -> Any:
        """Call a method of whichever generator is due."""
        if name == "seed" and threading.get_ident() == self._thread:
            return self._seed(stand_in, *arguments, *named.values())
        method = self.attribute(stand_in, name)
        try:
            return method(*arguments, **named)
        except TypeError:
            if stand_in.was_followed and not _fits(method, arguments, named):
                raise DrawRefusal(f"it calls {name}() with arguments that cannot be followed") from None
            raise

    def attribute(self, stand_in: StandIn, name: str) -> Any:
        """Return an attribute of whichever generator is due."""
        kind = stand_in.kind
        if threading.get_ident() != self._thread:
            if stand_in.is_private and self._thread and self._branches.is_running:
                raise DrawRefusal("it draws in another thread, which cannot be followed")
            stand_in.original = stand_in.original or _GENERATORS[kind][1](None)
            return getattr(stand_in.original, name)
        if self.level is not None and (stand_in.seeded is None or stand_in.seeded_in != self._branches.runs):
            is_held = stand_in.original is not None and not any(stand_in.original is g for g in GLOBAL_GENERATORS)
            make, argument = (
                (copy.deepcopy, stand_in.original) if is_held else (_GENERATORS[kind][1], self.level % 2**32)
            )
            stand_in.seeded = self._unpatched(make, argument)
            stand_in.seeded_in = self._branches.runs
        if stand_in.seeded is not None and stand_in.seeded_in == self._branches.runs:
            return getattr(stand_in.seeded, name)
        if self.is_real:
            return getattr(self._real[kind], name)
        stand_in.was_followed = True
        self._refuse_if_fixed(stand_in)
        if name.startswith("_") or not hasattr(self._followed[kind], name):
            raise DrawRefusal(
                f"it calls {_GENERATORS[kind][2]}.{name}(), which cannot be followed. Uniform draws that are compared, "
                "integers, choices, shuffles, and binomial, multinomial, geometric and Poisson draws can"
            )
        return getattr(self._followed[kind], name)

    @contextmanager
    def in_modules(self) -> Iterator[None]:
        """Stand in for the functions of `np.random` and `random`, and for all that makes a generator."""
        makers: list[tuple[Any, str, Callable[..., Any]]] = [
            (np.random, "default_rng", functools.partial(self._made, Generator)),
            (np.random, "Generator", functools.partial(self._made, Generator)),
            (np.random, "RandomState", functools.partial(self._made, RandomState)),
            (random, "Random", functools.partial(self._made, Random)),
            (gym.utils.seeding, "np_random", self._made_with_seed),
            (random, "_urandom", _refuse_entropy),
            *((np.random, name, _none_unless_seeded(getattr(np.random, name))) for name in _BIT_GENERATORS),
        ]
        for module, name, make in makers:
            self._stand_ins[id(getattr(module, name))] = self._in_this_thread(getattr(module, name), make)
        numpy_global = self.replacing(GLOBAL_GENERATORS[0])
        self._stand_ins[id(np.random.seed)] = numpy_global.seed
        self._stand_ins[id(np.random.sample)] = self._stand_ins[id(np.random.ranf)] = numpy_global.random_sample
        with ExitStack() as undo:
            undo.callback(setattr, self, "_thread", None)  # A stand-in that the env has put out of reach turns real.
            for names in (vars(np.random), vars(random), vars(gym.utils.seeding), *_scipys_distributions()):
                for name, value in list(names.items()):
                    if (stand_in := self.replacing(value)) is not value:
                        undo.callback(names.__setitem__, name, value)
                        names[name] = stand_in
            yield

    @contextmanager
    def none_missed(self, lessons: Lessons) -> Iterator[None]:
        """Search again, and watch each run, if a real global generator moves. It may be another thread's doing."""
        before = _global_states()
        try:
            yield
        finally:
            if not lessons.global_generators_move and _global_states() != before:
                lessons.global_generators_move = True
                if threading.active_count() == 1:
                    GLOBAL_GENERATORS[0].set_state(pickle.loads(before[0]))
                    GLOBAL_GENERATORS[1].setstate(before[1])
                raise Restart

    def watched[Result](self, run: Callable[[], Result], lessons: Lessons) -> Callable[[], Result]:
        """Return a run that refuses if it draws from a real global generator, as another library may for the env."""

        def watched_run() -> Result:
            for _ in range(_TRIES):
                with GLOBAL_GENERATORS[0]._bit_generator.lock:  # Only this thread can draw from NumPy's meanwhile.
                    before = _global_states()
                    result = run()
                    if (after := _global_states()) == before:
                        return result
                    if after[0] != before[0]:
                        GLOBAL_GENERATORS[0].set_state(pickle.loads(before[0]))
                        break
                self._branches.rewind()
            raise DrawRefusal(
                "it draws through another library, from a global generator that is out of reach. "
                "Draw from self.np_random, or pass that on, as with SciPy's random_state="
            )

        return watched_run if lessons.global_generators_move else run

    def _made(self, kind: type, *arguments: Any, **named: Any) -> Any:
        seed = next(iter((*arguments, *named.values())), None)
        if type(seed) is StandIn:
            return seed
        return self.new(kind, None if seed is None else self._unpatched(_GENERATORS[kind][1], seed))

    def _made_with_seed(self, seed: int | None = None) -> tuple[Any, int]:
        return self._made(Generator, seed), seed or 0

    def _seed(self, stand_in: StandIn, seed: Any = None) -> None:
        if seed is not None:
            stand_in.seeded = self._unpatched(_GENERATORS[stand_in.kind][1], seed)
            stand_in.seeded_in = self._branches.runs
            self._refuse_if_fixed(stand_in)

    def _unpatched(self, make: Callable[[Any], Any], argument: Any) -> Any:
        """Make a real generator. NumPy may ask the operating system for a seed that it then replaces."""
        thread, self._thread = self._thread, None
        try:
            return make(argument)
        finally:
            self._thread = thread

    def _refuse_if_fixed(self, stand_in: StandIn) -> None:
        """A seed fixes the draws of later calls too, so the position in the stream would be hidden memory."""
        if stand_in.was_followed and stand_in.seeded is not None and not self._has_level:
            raise DrawRefusal(
                "it gives a generator a fixed seed and draws from it in later calls, so every episode repeats the "
                "same draws. Seed it only with the seed that reset() is given"
            )

    def _in_this_thread(self, real: Any, make: Callable[..., Any]) -> Any:
        """Return what calls `make` in this thread, and `real` in others. A class still knows its instances."""

        def call(*arguments: Any, **named: Any) -> Any:
            return (make if threading.get_ident() == self._thread else real)(*arguments, **named)

        if not isinstance(real, type):
            return StandInMethod(call)

        class Maker(type):
            def __call__(cls, *arguments: Any, **named: Any) -> Any:
                return call(*arguments, **named) if cls is maker else super().__call__(*arguments, **named)

            def __instancecheck__(cls, instance: Any) -> bool:
                return isinstance(instance, real) if cls is maker else super().__instancecheck__(instance)

        maker = Maker(real.__name__, (real,), {"__module__": real.__module__})
        return maker


def _scipys_distributions() -> list[dict[str, Any]]:
    """Return the attributes of SciPy's discrete distributions, each of which holds NumPy's global generator."""
    stats: Any = sys.modules.get("scipy.stats")
    kind = getattr(stats, "rv_discrete", ())
    return [vars(each) for each in list(vars(stats).values()) if issubclass(type(each), kind)] if stats else []


def _global_states() -> tuple[bytes, Any]:
    return pickle.dumps(GLOBAL_GENERATORS[0].get_state(legacy=False)), GLOBAL_GENERATORS[1].getstate()


def _fits(method: Any, arguments: Any, named: Any) -> bool:
    try:
        inspect.signature(method).bind(*arguments, **named)
    except TypeError:
        return False
    return True


def _none_unless_seeded(kind: type) -> Callable[..., Any]:
    def make(*arguments: Any, **named: Any) -> Any:
        return kind(*arguments, **named) if any(each is not None for each in (*arguments, *named.values())) else None

    return make


def _refuse_entropy(_: int) -> bytes:
    raise DrawRefusal("it draws from the operating system, as SystemRandom does. Draw from self.np_random")
