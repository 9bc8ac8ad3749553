"""The stability spatial pooler (McDougall 2017)."""
