import pytest

from protocols.errors import InputError
from protocols.loading import protocol_text, read_protocol
from protocols.spectrum import read_spectrum

EXPECTED = ((600.0, 1.0), (650.5, 0.5), (700.0, 0.125))


@pytest.mark.parametrize(
    "text",
    [
        "nm,emission\n600,4\n650.5,2\n700,0.5\n",
        "\ufeff600,4\r\n650.5,2\r\n700,5E-1\r\n",
        "Luc2, 37 °C;\n;\nWellenlänge;Intensität\n700;0,5\n\n650,5;2\n600;4\n",
        'nm,emission\n"600","4"\n"650,5","2"\n"700","0,5"\n',
        "Intensity\tWavelength (nm)\n4\t600\n2\t650.5\n0.5\t700\n",
        "# from the spectrometer\n600   4\n650.5  2\n700   0.5\n",
    ],
)
def test_a_spectrum_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "emitter.csv").write_bytes(text.encode())
    assert read_spectrum(path) == EXPECTED


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "expected rows"),
        ("600,1\n650,n/a\n700,2\n", "line 2"),
        ("nm,emission\n600,n/a\n650,1\n700,2\n", "line 2"),
        ("600,1,5\n650,2,5\n", "two columns"),
        ("nm,emission\n#N/A,1\n650,1\n700,2\n", "line 2"),
        ("0.6,1\n0.7,2\n", "in nm"),
        ("600,1\n600,2\n", "twice"),
        ("600,1\n700,-1\n", "positive"),
        ('600,"1,200"\n650,900\n700,"1,100"\n', "thousands"),
    ],
)
def test_an_unclear_spectrum_is_refused(tmp_path, text, words):
    (path := tmp_path / "emitter.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_spectrum(path)


def test_a_protocol_carries_its_spectrum_away_with_it(tmp_path):
    (tmp_path / "emitter.csv").write_text("600,4\n650.5,2\n700,0.5\n")
    (tmp_path / "mine.yaml").write_text("modality: ct\nspectrum: emitter.csv\nsequence: [{take: ct, views: 4}]")
    protocol = read_protocol(tmp_path / "mine.yaml")
    (tmp_path / "shown.yaml").write_text(protocol_text(tmp_path / "mine.yaml"))
    (tmp_path / "emitter.csv").unlink()
    assert (protocol.name, protocol.spectrum) == ("mine", EXPECTED)
    assert read_protocol(tmp_path / "shown.yaml") == protocol
