"""A model and a policy, reduced once to the Markov reward process that they make."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from evaluators.arrays import Flags, Floats, Ints
from evaluators.compiled import kernel, vector_kernel
from evaluators.models.graph import reachable
from evaluators.models.model import Model, as_model
from evaluators.models.policy import Policy, distinct_rows, policy_table


class NoFiniteValueError(ValueError):
    """At gamma 1, rewards go on for ever, so their sum has no finite value."""


@dataclasses.dataclass(frozen=True, eq=False)
class Chain:
    """A sparse matrix of transition probabilities. Termination is the probability that a row lacks.

    If it `is_full`, every row lists every state in order, so `weights` is a dense matrix as well.
    """

    offsets: Ints
    targets: Ints
    weights: Floats
    is_full: bool = False

    @classmethod
    def of_matrix(cls, matrix: Any) -> Chain:
        """Convert a SciPy sparse matrix."""
        rows = matrix.tocsr()
        return cls(rows.indptr.astype(np.int32), rows.indices.astype(np.int32), rows.data.astype(np.float64))

    @classmethod
    def of_entries(cls, sources: Ints, targets: Ints, weights: Floats, size: int) -> Chain:
        """Collect entries that are in the order of their sources. Repeats are added up."""
        return cls(*_merged(sources.astype(np.int32), targets.astype(np.int32), weights, size))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def product(self, values: Floats) -> Floats:
        """Return `P @ values`."""
        return self.backup(np.zeros(len(self)), 1.0, values)

    def matrix(self) -> Any:
        """Return a SciPy view of the same arrays. It must not be changed."""
        from scipy import sparse

        return sparse.csr_array((self.weights, self.targets, self.offsets), shape=(len(self), len(self)))

    def sources(self) -> Ints:
        """Return the state that each entry leaves from."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def backup(self, rewards: Floats, gamma: float, values: Floats) -> Floats:
        """Return `rewards + gamma * P @ values`."""
        if self.is_full:
            return _dense_backup(self.weights.reshape(len(self), -1), rewards, gamma, values)
        result = np.empty(len(self))
        sweep(self.offsets, self.targets, self.weights, rewards, gamma, values, result)
        return result

    def without_rows(self, rows: Flags) -> Chain:
        """Return the chain in which these states terminate at once."""
        kept = ~rows[self.sources()]
        offsets = np.concatenate([[0], np.cumsum(np.diff(self.offsets) * ~rows)]).astype(np.int32)
        return Chain(offsets, self.targets[kept], self.weights[kept])

    def leads_to(self, goals: Flags) -> Flags:
        """Return the states from which some goal can be reached, the goals included."""
        back = Chain.of_matrix(self.matrix().T)
        return reachable(back.offsets, back.targets, back.weights > 0, goals)

    def islands(self) -> list[Ints]:
        """Return the groups of two or more states that no transition enters or leaves."""
        from scipy.sparse.csgraph import connected_components

        _, labels = connected_components(self.matrix(), connection="weak")
        return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]

    def closed_classes(self, can_stop: Flags) -> Ints:
        """Label each state that is never left behind with the number of its class, and the others -1."""
        from scipy.sparse.csgraph import connected_components

        count, labels = connected_components(self.matrix(), connection="strong")
        is_open = np.zeros(count, np.bool_)
        source_labels = labels[self.sources()]
        is_open[labels[can_stop]] = is_open[source_labels[source_labels != labels[self.targets]]] = True
        return np.where(is_open[labels], -1, labels)


@dataclasses.dataclass(frozen=True, eq=False)
class RewardProcess:
    """What a policy makes of a model.

    Attributes:
        chain: The probabilities of going on to each state.
        rewards: Each state's expected reward.
        reward_sizes: Each state's expected absolute reward, which is 0 only if it never pays.
        can_stop: Whether the episode can terminate on the next step.
        terms: The most outcomes summed for one state, which bounds the rounding.
    """

    chain: Chain
    rewards: Floats
    reward_sizes: Floats
    can_stop: Flags
    terms: int

    @classmethod
    def of(cls, model: Model, policy: Floats) -> RewardProcess:
        """Average the model's outcomes over the policy's actions."""
        policy = distinct_rows(policy)
        if (dense := model.dense) is not None:
            transitions, payments, offsets, targets = dense
            weights, (rewards, sizes) = _mix(policy, transitions).ravel(), _mix(policy, payments).T.copy()
            chain, terms = Chain(offsets, targets, weights, is_full=True), model.n_states + model.n_actions
            return cls(chain, rewards, sizes, np.zeros(model.n_states, np.bool_), terms)
        # Made by NumPy, which asks for huge pages; small ones would take longer to map than to fill.
        targets, weights = np.empty(len(model.reward), np.int32), np.empty(len(model.reward))
        offsets, rewards, sizes, can_stop, terms = _reduce(*model.arrays, model.terminal, policy, targets, weights)
        return cls(Chain(offsets, targets[: offsets[-1]], weights[: offsets[-1]]), rewards, sizes, can_stop, terms)

    def solvable(self, model: Model, gamma: float) -> RewardProcess:
        """Return a process with the same finite values, whose Bellman equation has just one solution.

        At gamma 1, a closed class is worth 0 if it never pays. If it does, the states that can reach it have
        no finite value. That is an error if a start is among them, and otherwise they stop here, unpaid.
        """
        return self.finite_part(model, gamma)[0]

    def finite_part(self, model: Model, gamma: float) -> tuple[RewardProcess, Flags]:
        """Return the `solvable` process, and the states that have no finite value."""
        if gamma < 1:
            return self, np.zeros(len(self.rewards), np.bool_)
        classes = self.chain.closed_classes(self.can_stop)
        paying = self.paying(classes)
        endless = self.chain.leads_to(paying) if paying.any() else paying
        if (starts := endless & (model.starts > 0)).any():
            raise NoFiniteValueError(
                f"no finite value at gamma 1: from state {model.spaces.state_name(int(starts.argmax()))} the "
                "policy may never terminate, and rewards keep coming. Use gamma < 1 or a finite horizon"
            )
        return self.stopped_at(endless | (classes >= 0)), endless

    def paying(self, classes: Ints) -> Flags:
        """Return the states of those closed classes in which some reward is paid."""
        return np.isin(classes, classes[(classes >= 0) & (self.reward_sizes > 0)])

    def stopped_at(self, states: Flags) -> RewardProcess:
        """Return the process in which these states terminate at once, and pay nothing."""
        return dataclasses.replace(
            self,
            chain=self.chain.without_rows(states),
            rewards=np.where(states, 0.0, self.rewards),
            reward_sizes=np.where(states, 0.0, self.reward_sizes),
            can_stop=self.can_stop | states,
        )


def model_and_policy(source: Any, policy: Policy) -> tuple[Model, Floats]:
    """Validate the first two arguments of an exact evaluator."""
    model = as_model(source)
    return model, policy_table(policy, model.spaces, lambda: ~model.live)


@kernel
def sweep(
    offsets: Ints,
    targets: Ints,
    weights: Floats,
    rewards: Floats,
    gamma: float,
    values: Floats,
    result: Floats,
) -> None:
    """Back up every state in order. The sweep is in place if `result` is `values`."""
    for state in range(len(rewards)):
        expected = 0.0
        for k in range(np.uint32(offsets[state]), np.uint32(offsets[state + 1])):
            expected += weights[k] * values[np.uint32(targets[k])]
        result[state] = rewards[state] + gamma * expected


@kernel
def _merged(sources: Ints, targets: Ints, weights: Floats, size: int) -> tuple[Ints, Ints, Floats]:
    offsets = np.zeros(size + 1, np.int32)
    merged_targets = np.empty(len(targets), np.int32)
    merged_weights = np.zeros(len(targets))
    slot = np.full(size, -1, np.int32)  # Where each target was last written.
    used = 0
    k = 0
    for row in range(size):
        while k < len(sources) and sources[k] == row:
            if slot[targets[k]] < offsets[row]:
                slot[targets[k]] = used
                merged_targets[used] = targets[k]
                used += 1
            merged_weights[slot[targets[k]]] += weights[k]
            k += 1
        offsets[row + 1] = used
    return offsets, merged_targets[:used], merged_weights[:used]


@vector_kernel
def _dense_backup(matrix: Floats, rewards: Floats, gamma: float, values: Floats) -> Floats:
    result = np.empty(len(rewards))
    for state in range(len(rewards)):
        expected = 0.0  # Not BLAS, whose sums vary with the number of threads.
        for target in range(len(values)):
            expected += matrix[state, target] * values[target]
        result[state] = rewards[state] + gamma * expected
    return result


@kernel
def _mix(policy: Floats, by_action: Floats) -> Floats:
    """Average a `(states, actions, columns)` array over the policy's actions."""
    mixed = np.zeros((len(by_action), by_action.shape[2]))
    for state in range(len(by_action)):
        for action in range(by_action.shape[1]):
            chance = policy[state if len(policy) > 1 else 0, action]
            for column in range(by_action.shape[2]):
                mixed[state, column] += chance * by_action[state, action, column]
    return mixed


@kernel
def _reduce(
    offsets: Ints,
    probability: Floats,
    next_state: Ints,
    reward: Floats,
    terminated: Flags,
    terminal: Flags,
    policy: Floats,
    targets: Ints,
    weights: Floats,
) -> tuple[Ints, Floats, Floats, Flags, int]:
    n_states, n_actions = len(terminal), policy.shape[1]
    row_offsets = np.zeros(n_states + 1, np.int32)
    rewards, sizes, can_stop = np.empty(n_states), np.empty(n_states), np.empty(n_states, np.bool_)
    slot = np.full(n_states, -1, np.int32)  # Where each target was last written, to merge repeats in a row.
    used = terms = 0
    for state in range(n_states):
        first, mean, size, stops, summed = used, 0.0, 0.0, terminal[state], 0
        for action in range(0 if terminal[state] else n_actions):
            chance, pair = policy[state if len(policy) > 1 else 0, action], state * n_actions + action
            if chance == 0:
                continue
            summed += offsets[pair + 1] - offsets[pair]
            for k in range(np.uint32(offsets[pair]), np.uint32(offsets[pair + 1])):
                weight, target = chance * probability[k], np.uint32(next_state[k])
                mean += weight * reward[k]
                size += weight * abs(reward[k])
                if terminated[k]:
                    stops = True
                elif slot[target] >= first:
                    weights[np.uint32(slot[target])] += weight
                else:
                    slot[target], targets[used], weights[used] = used, target, weight
                    used += 1
        rewards[state], sizes[state], can_stop[state], row_offsets[state + 1] = mean, size, stops, used
        terms = max(terms, summed)
    return row_offsets, rewards, sizes, can_stop, terms
