"""Reads a folded-stacks export."""
from collections import Counter
from pathlib import Path

CUT = "[cut stack]"


class Folded:
    def __init__(self, path):
        self.weights = Counter()
        for line in Path(path).read_text().splitlines():
            stack, weight = line.rsplit(" ", 1)
            self.weights[stack] += int(weight)

    def weight(self, *chain):
        """Of the stacks in which these frames follow one another; "..." stands for any frames."""
        parts = f";{';'.join(chain)};".split("...") if chain else []
        return sum(weight for stack, weight in self.weights.items()
                   if contains_in_order(f";{stack};", parts))

    def leave_out(self, frame):
        self.weights = Counter({stack: weight for stack, weight in self.weights.items()
                                if frame not in stack.split(";")})

    def share(self, *chain):
        return self.weight(*chain) / self.weight()

    def __repr__(self):
        return "\n".join(f"{weight} {stack}"
                         for stack, weight in self.weights.most_common(12))


def contains_in_order(text, parts):
    position = 0
    for part in parts:
        position = text.find(part, position)
        if position < 0:
            return False
        position += len(part) - 1
    return True
