"""The streams' inner loops, and those of some searches, in C++ that is compiled to WebAssembly."""
