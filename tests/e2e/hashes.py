"""The hash of runtime/base/random.h."""


def hash_mix(x):
    """The finaliser of SplitMix64, of an int or of an array of uint64."""
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 & 2**64 - 1
    x = (x ^ x >> 27) * 0x94D049BB133111EB & 2**64 - 1
    return x ^ x >> 31
