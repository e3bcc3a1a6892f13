"""A fuzzing strategy: a valid document with a few parts cut out, repeated or overwritten."""

from hypothesis import strategies as st

_SPLINTERS = [b"<", b">", b'"', b"&", b"&#xD800;", b"\0", b"\xff", b"-", b"9", b"e999", b"[", b"\n"]


@st.composite
def damaged(draw, document):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(document)))
        end = start + draw(st.integers(0, 30))
        filler = st.sampled_from([*_SPLINTERS, document[start:end] * 2]) | st.binary(max_size=4)
        document = document[:start] + draw(filler) + document[end:]
    return document
