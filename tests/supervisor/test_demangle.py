import pytest

from harness.supervisor.demangle import demangle


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (b"main", "main"),
        (b"f", "f"),  # also the code of the type float
        (b"memcpy@@GLIBC_2.14", "memcpy"),
        (b"_ZN2ns3Box4openEi", "ns::Box::open(int)"),
        (b"_ZN2ns3Box4openEi.isra.0", "ns::Box::open(int) [clone .isra.0]"),
        (b"_Znonsense\xff", "_Znonsense\\xff"),
        (b"_ZN4core9panicking5panic17h0123456789abcdefE.llvm.42", "core::panicking::panic"),
        (
            b"_ZN43_$LT$a..B$u20$as$u20$core..clone..Clone$GT$5clone17h0123456789abcdefE",
            "<a::B as core::clone::Clone>::clone",
        ),
    ],
)
def test_demangle(symbol, name):
    assert demangle(symbol) == name
