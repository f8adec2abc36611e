"""The bridge to SWI-Prolog, and the Prolog that runs behind it. It knows nothing of KB files."""
