"""What a first guess says of the other pieces: those that it calls, that call it, or that are like it."""

import numpy as np

from hunklab.grounding.arrays import Columns, Indices, Numbers, beside, most, total
from hunklab.grounding.pieces import Pieces

FAINT = 0.003  # a link weaker than this is as good as none


def follow(pieces: Pieces, file_chance: Numbers, share: Numbers) -> Columns:
    """`share` is each piece's chance within its file. Names are followed by their spelling."""
    file, holder, word, definition = pieces.file, pieces.holder, pieces.word, pieces.definition
    function, class_name, vocabulary = pieces.function, pieces.class_name, len(pieces.spread)
    # Cells of a table with a row for each file and a column for each word.
    size, uses = len(file_chance) * vocabulary, file[holder] * vocabulary + word
    defines, belongs = file * vocabulary + function, file * vocabulary + class_name
    is_function, in_class, not_own = function > 0, class_name > 0, word != function[holder]
    definers = np.maximum(pieces.definers, 1)

    whole = total(definition, share)[definition]
    calling = whole * (1 - pieces.signals["prose"]) / np.sqrt(np.bincount(definition))[definition]
    used = total(uses, calling[holder] * not_own, size)
    likely = total(defines, share * is_function, size)
    likely_class = total(belongs, share * in_class, size)
    held = total(uses, share[holder], size)
    namesakes = np.maximum(total(defines, pieces.signals["opens"], size), 1)

    def by_words(values: Numbers) -> Numbers:
        return total(holder, values, pieces.count)

    def elsewhere(table: Numbers, cells: Indices) -> Numbers:
        """The sum of a column over the other files, each by its chance."""
        weighed = table.reshape(-1, vocabulary) * file_chance[:, None]
        found: Numbers = weighed.sum(0)[cells % vocabulary] - weighed.ravel()[cells]
        return found

    links = {
        "share": share,
        "before": beside(file, share, 1),
        "after": beside(file, share, -1),
        "around": np.sum([beside(file, share, step) + beside(file, share, -step) for step in range(2, 6)], 0),
        "same_definition": whole - share,
        "same_class": (total(pieces.owner, share)[pieces.owner] - whole)
        / np.sqrt(np.bincount(pieces.owner))[pieces.owner],
        "callee": used[defines] * is_function / namesakes[defines],
        "caller": by_words(likely[uses] * not_own),
        "namesake": (likely[defines] - whole) * is_function,
        "class_used": used[belongs] * in_class,
        "alike": by_words((held[uses] - share[holder]) / np.bincount(uses)[uses] / pieces.spread[word] ** 0.5)
        / 3,
        "far_callee": elsewhere(used, defines) * is_function / definers[function],
        "far_caller": by_words(elsewhere(likely, uses) * not_own / definers[word]),
        "far_namesake": elsewhere(likely, defines) * is_function / definers[function] ** 0.5,
        "far_class_used": elsewhere(used, belongs) * in_class / definers[class_name],
        "far_uses_class": by_words(elsewhere(likely_class, uses) / definers[word]),
        "far_alike": by_words(elsewhere(held, uses) / pieces.spread[word]) / 3,
    }
    for name in "caller", "alike", "far_caller", "far_alike":
        links[f"definition_{name}"] = most(definition, links[name])[definition]
    return {name: np.log1p(values.clip(0) / FAINT) for name, values in links.items()}
