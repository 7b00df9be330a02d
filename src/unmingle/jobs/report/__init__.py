"""What a run shows to people: the pictures, charts and templates of ``report.html``."""
