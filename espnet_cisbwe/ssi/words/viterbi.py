"""The Viterbi algorithm, compiled: the best way for the frames to pass through rows of states.

A chain is the row of states of one pronunciation. Each frame either stays in the state of the
frame before it, or moves on to the next. Times count the gaps between frames, from 0 to `frames`.
"""

import numba
import numpy as np

NO_CHAIN = -1


@numba.njit(cache=True, nogil=True)
def through_chain(scores: np.ndarray, chain: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """Score the best way to be at each place of one chain at each time.

    Args:
        scores: The log-likelihood of each state, (frames, states).
        chain: The states to pass through, (places,).
        entries: The score of arriving at the chain at each time, (frames + 1,).

    Returns:
        (frames + 1, places). The last column is the score of leaving the chain.
    """
    table = np.full((len(scores) + 1, len(chain)), -np.inf)
    for frame in range(len(scores)):
        behind = entries[frame]
        for place in range(len(chain)):
            here = table[frame, place]
            table[frame + 1, place] = max(here, behind) + scores[frame, chain[place]]
            behind = here
    return table


@numba.njit(cache=True, nogil=True)
def align_chain(scores: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """Return the state of each frame, (frames,), when all the frames pass through one chain."""
    entries = np.full(len(scores) + 1, -np.inf)
    entries[0] = 0
    table = through_chain(scores, chain, entries)
    states = np.empty(len(scores), np.int64)
    place = len(chain) - 1
    for frame in range(len(scores) - 1, -1, -1):
        states[frame] = chain[place]
        if place > 0 and table[frame, place - 1] > table[frame, place]:
            place -= 1
    return states


@numba.njit(cache=True, nogil=True)
def through_graph(
    scores: np.ndarray,
    start: int,
    junctions: int,
    chains: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    skips: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Score the best way to be at each junction of a graph at each time. Nothing is pruned.

    Args:
        scores: The log-likelihood of each state, (frames, states).
        start: The junction at which every way begins.
        junctions: The number of junctions.
        chains: The source, the target and the added score of each chain, then the states of all
            the chains end to end, and then the index in those at which each chain stops.
        skips: The source, the target and the added score of each arc that takes no time.

    Returns:
        Three tables (frames + 1, junctions): the score, the last chain on the way, and the time
        at which that chain was entered.
    """
    sources, targets, added, states, stops = chains
    shape = (len(scores) + 1, junctions)
    best = np.full(shape, -np.inf, np.float32)
    last_chain = np.full(shape, NO_CHAIN, np.int32)
    entered = np.zeros(shape, np.int32)
    best[0, start] = 0
    _follow_skips(skips, best[0], last_chain[0], entered[0])

    place_scores = np.full(len(states), -np.inf, np.float32)
    place_entered = np.zeros(len(states), np.int32)
    for frame in range(len(scores)):
        frame_scores = scores[frame]
        first = 0
        for chain in range(len(stops)):
            behind = best[frame, sources[chain]] + added[chain]
            behind_entered = frame
            for place in range(first, stops[chain]):
                here = place_scores[place]
                here_entered = place_entered[place]
                place_entered[place] = behind_entered if behind > here else here_entered
                place_scores[place] = max(behind, here) + frame_scores[states[place]]
                behind = here
                behind_entered = here_entered
            first = stops[chain]
            if place_scores[first - 1] > best[frame + 1, targets[chain]]:
                best[frame + 1, targets[chain]] = place_scores[first - 1]
                last_chain[frame + 1, targets[chain]] = chain
                entered[frame + 1, targets[chain]] = place_entered[first - 1]
        _follow_skips(skips, best[frame + 1], last_chain[frame + 1], entered[frame + 1])
    return best, last_chain, entered


@numba.njit(cache=True, nogil=True)
def _follow_skips(
    skips: tuple[np.ndarray, np.ndarray, np.ndarray],
    best: np.ndarray,
    last_chain: np.ndarray,
    entered: np.ndarray,
) -> None:
    """Pass the scores of one time along the skips. None adds to a score, so this comes to rest."""
    sources, targets, added = skips
    changed = True
    while changed:
        changed = False
        for skip in range(len(sources)):
            source = sources[skip]
            target = targets[skip]
            score = np.float32(best[source] + added[skip])
            if score > best[target]:
                best[target] = score
                last_chain[target] = last_chain[source]
                entered[target] = entered[source]
                changed = True
