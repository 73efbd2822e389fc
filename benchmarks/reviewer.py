"""Review the specimens, and print the figures of docs/reviewing.md. `-v` lists each name beside the real bug."""

import sys
import time
from pathlib import Path

import evaluators as ev

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from specimens import specimens


def measure(folder):
    rows = []
    for name, label in specimens(folder).items():
        start = time.perf_counter()
        review = ev.review(label["call"])
        rows.append((name, label, review, time.perf_counter() - start))
    right = [row for row in rows if row[1]["label"] != "wrong"]
    wrong = [row for row in rows if row[1]["label"] == "wrong"]

    def count(chosen, test):
        return f"{sum(bool(test(label, review)) for _, label, review, _ in chosen)} of {len(chosen)}"

    def is_accepted(_, review):
        return review.verdict in ("correct", "textbook only")

    print(folder)
    print("  Ran with no adapter:", count(rows, lambda _, review: "adapt it" not in review.diagnosis))
    print("  Right, and accepted:", count(right, is_accepted))
    print("  Right, with the label's verdict:", count(right, lambda label, review: review.verdict == label["label"]))
    print("  Wrong, and accepted:", count(wrong, is_accepted))
    print("  Wrong, and given a name:", count(wrong, lambda _, review: review.mistakes))
    for kind, chosen in (("right", right), ("wrong", wrong)):
        seconds = sorted(row[-1] for row in chosen)
        print(f"  Seconds for {kind} code: median {seconds[len(seconds) // 2]:.2f}, most {seconds[-1]:.2f}")
    for name, label, review, _ in rows if "-v" in sys.argv else ():
        if label["label"] == "wrong" or review.verdict != label["label"]:
            print(f"  {name} {label['label']}: {label['bug']}\n      {review.verdict}: {review.mistakes}")


if __name__ == "__main__":
    for folder in [word for word in sys.argv[1:] if word != "-v"] or ["development", "held_out"]:
        measure(folder)
