import pytest
from hypothesis import given, strategies as st

from mbench.core.errors import printable
from mbench.data.texts import letters, word_count, words


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Go away, Ann.", "go  away ann", True),
        ("你好，世界。", "你好 世界", True),  # noqa: RUF001
        ("Cafe\u0301", "CAFÉ", True),
        ("दिन", "दान", False),
        ("ไม้", "ไม่", False),
        ("I feel 😀", "I feel 😢", False),
        ("?", "!", False),
    ],
)
def test_which_texts_are_the_same(one, other, same):
    assert (letters(one) == letters(other)) == same


def test_words_keep_their_marks_and_need_no_spaces():
    assert words("मैं किताब पढ़ता हूँ।") == ["मैं", "किताब", "पढ़ता", "हूँ"]
    assert words("我爱 NLP。") == ["我", "爱", "nlp"]
    assert [word_count(text) for text in ("我爱你。", "Ça va, non ?", "a b")] == [3, 4, 2]


@given(st.text())
def test_printable_text_has_no_control_code_and_stays_as_it_is(text):
    shown = printable(text)
    assert not any(ord(c) < 32 or 127 <= ord(c) < 160 for c in shown.replace("\n", ""))
    assert printable(shown) == shown
