"""What optimal control at gamma 1 must decide from the graph: where to rest, and how to get out."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from evaluators.models.model import Model
from evaluators.numerics.arrays import Flags, Ints
from evaluators.numerics.compiling import kernel

UNDECIDED = -1  # In place of an action.


class ActionGraph:
    """A model's edges, from pairs (state * n_actions + action) to the states where they go on."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.shape = (model.n_states, model.n_actions)
        pairs = model.outcome_pairs()
        acting = ~model.terminal[pairs // model.n_actions]
        goes_on = acting & ~model.terminated
        self._pairs = pairs[goes_on]
        self._targets = model.next_state[goes_on]
        self.can_stop = self._marked(pairs[~goes_on])
        self.pays = self._marked(pairs[acting & (model.reward != 0)])
        # The pairs that can lead to state s are `incoming[offsets[s]:offsets[s + 1]]`.
        self.incoming = self._pairs[np.argsort(self._targets, kind="stable")]
        self.offsets = np.concatenate([[0], np.bincount(self._targets, minlength=model.n_states).cumsum()])

    def resting(self, allowed: Flags | None = None) -> Flags:
        """Return the allowed actions with which an agent can avoid all rewards from now on."""
        return self._keepable(~self.pays if allowed is None else allowed & ~self.pays)

    def finite_policy(self, preferred: Flags) -> Ints:
        """Return actions whose values are finite, and are 0 wherever an agent can avoid all rewards.

        Every state must have a safe action. One that is not preferred is taken only for want of another way out.
        """
        actions = _first(self.resting())
        for allowed in (preferred, np.ones_like(preferred)):
            actions = np.where(actions == UNDECIDED, _first(allowed & self.can_stop), actions)
            actions = self.head_for(actions, allowed)
        return actions

    def safe_actions(self, goals: Flags) -> Flags:
        """Return the actions after which an agent can still be sure to stop, to rest or to reach a goal."""
        ends = goals | self.resting().any(axis=1)
        safe = np.ones(self.shape, np.bool_)
        while True:
            decided = np.where(ends, 0, _first(safe & self.can_stop))  # At an end, any action marks it decided.
            way_out = self.head_for(decided, safe)
            trapped = way_out == UNDECIDED
            if not safe[trapped].any():
                return safe
            safe = self._keepable(safe & ~trapped[:, None])

    def head_for(self, actions: Ints, allowed: Flags) -> Ints:
        """Give each undecided state an allowed action that can bring it nearer to a decided one, if it has any."""
        actions = actions.astype(np.int64)
        _head_for_goals(self.offsets, self.incoming, allowed.ravel(), actions, self.shape[1])
        return actions

    def end_components(self, allowed: Flags) -> tuple[Flags, Ints]:
        """Return the allowed actions that can be repeated for ever, and the label of each state's loop."""
        kept = allowed & ~self.can_stop
        while True:
            kept = self._keepable(kept)
            edges = kept.ravel()[self._pairs]
            pairs = self._pairs[edges]
            targets = self._targets[edges]
            sources = pairs // self.shape[1]
            graph = sparse.csr_array((np.ones(len(pairs)), (sources, targets)), shape=(self.shape[0],) * 2)
            _, labels = connected_components(graph, connection="strong")
            leaving = self._marked(pairs[labels[sources] != labels[targets]])
            if not leaving.any():
                return kept, labels
            kept &= ~leaving

    def _marked(self, pairs: Ints) -> Flags:
        marked = np.zeros(self.shape, np.bool_)
        marked.ravel()[pairs] = True
        return marked

    def _keepable(self, allowed: Flags) -> Flags:
        """Return the allowed actions after which, whatever happens, another such action is at hand."""
        kept = allowed.copy()
        _prune(self.offsets, self.incoming, kept.ravel(), kept.sum(axis=1), self.shape[1])
        return kept


def _first(choices: Flags) -> Ints:
    """Return each state's first marked action, or `UNDECIDED`."""
    return np.where(choices.any(axis=1), choices.argmax(axis=1), UNDECIDED)


@kernel
def _prune(offsets: Ints, incoming: Ints, kept: Flags, remaining: Ints, n_actions: int) -> None:
    """Drop each action that can lead to a state with no action left, until there are no more to drop."""
    stranded = [state for state in range(len(remaining)) if remaining[state] == 0]
    while stranded:
        state = stranded.pop()
        for pair in incoming[offsets[state] : offsets[state + 1]]:
            source = pair // n_actions
            if kept[pair]:
                kept[pair] = False
                remaining[source] -= 1
                if remaining[source] == 0:
                    stranded.append(source)


@kernel
def _head_for_goals(offsets: Ints, incoming: Ints, allowed: Flags, actions: Ints, n_actions: int) -> None:
    """Search breadth first, backwards from the decided states."""
    queue = [state for state in range(len(actions)) if actions[state] != UNDECIDED]
    head = 0
    while head < len(queue):
        state = queue[head]
        head += 1
        for pair in incoming[offsets[state] : offsets[state + 1]]:
            source = pair // n_actions
            if allowed[pair] and actions[source] == UNDECIDED:
                actions[source] = pair % n_actions
                queue.append(source)
