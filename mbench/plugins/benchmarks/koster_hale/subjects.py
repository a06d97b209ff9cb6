"""The subjects. They are listed here, so that none can go missing unnoticed."""

SUBJECTS = {
    "NT": (*range(3, 15), 27, 28, 32, 33, 34, 35, 38, 40, 41, 42, 45, 46, 47),
    "ASD": (*range(15, 21), 22, 23, 24, 29, 30, 31, 39, 44),
}


def subject_id(number: int) -> str:
    return f"sub-{number:02d}"
