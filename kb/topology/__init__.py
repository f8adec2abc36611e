"""The topological map: reading it, finding ways through it, and sharing its places out."""
