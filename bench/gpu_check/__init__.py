"""The GPU check's runner. It travels in the bundle, and needs only Python 3.10."""
