"""The processor time of a whole command."""

import resource
import subprocess
import sys


def command_seconds(*arguments):
    """Run nbcli with these arguments, and give its user and system seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "nbcli", *arguments], check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
