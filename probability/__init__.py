"""From a ground program to a circuit, and its weighted count. It knows no KB and no Prolog."""
