"""Every legal unfinished tic-tac-toe position, with the move to make and the reason for it."""

import numpy as np
import pandas as pd

from ted_bench.datasets.dataset import Dataset

SQUARE_NAMES = (
    *("top left", "top", "top right"),
    *("left", "centre", "right"),
    *("bottom left", "bottom", "bottom right"),
)
LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
MOVE_PRIORITY = (4, 0, 2, 6, 8, 1, 3, 5, 7)  # Centre, corners, edges.
REASONS = ("win", "block", "threat", "empty")


def load() -> Dataset:
    boards = _enumerate_boards()
    moves, reasons = np.array([_select_move(board) for board in boards]).T
    features = {
        f"{player} {name}": [int(board[square] == player) for board in boards]
        for player in "XO"
        for square, name in enumerate(SQUARE_NAMES)
    }
    features["X to move"] = [int(_get_next_player(board) == "X") for board in boards]
    return Dataset(pd.DataFrame(features), moves, SQUARE_NAMES, reasons, REASONS)


def _get_next_player(board: str) -> str:
    return "X" if board.count("X") == board.count("O") else "O"


def _is_terminal(board: str) -> bool:
    return "." not in board or any(board[a] == board[b] == board[c] != "." for a, b, c in LINES)


def _enumerate_boards() -> list[str]:
    boards: list[str] = []
    frontier = {"." * 9}
    while frontier:
        boards += sorted(frontier)
        successors = {
            board[:square] + _get_next_player(board) + board[square + 1 :]
            for board in frontier
            for square in range(9)
            if board[square] == "."
        }
        frontier = {board for board in successors if not _is_terminal(board)}
    return boards


def _select_move(board: str) -> tuple[int, int]:
    """Return the square on the most lines that match the first applicable reason, and that reason.

    MOVE_PRIORITY breaks ties.
    """
    player = _get_next_player(board)
    opponent = "O" if player == "X" else "X"
    free_squares = [square for square in MOVE_PRIORITY if board[square] == "."]
    lines = {line: "".join(sorted(board[square] for square in line)) for line in LINES}
    for reason, pattern in enumerate((f".{player * 2}", f".{opponent * 2}", f"..{player}")):
        squares = [square for line, marks in lines.items() if marks == pattern for square in line]
        if squares:
            return max(free_squares, key=squares.count), reason
    return free_squares[0], REASONS.index("empty")
