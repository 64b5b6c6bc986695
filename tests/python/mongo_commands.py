"""Usage: mongo_commands.py HOST:PORT DATABASE

Runs the commands on standard input, which are Extended JSON with a blank line between two.
"""

import sys

from bson import json_util
from pymongo import MongoClient

address, database = sys.argv[1:]
with MongoClient(address, directConnection=True) as client:
    for command in sys.stdin.read().split("\n\n"):
        reply = client[database].command(json_util.loads(command))
        if "writeErrors" in reply:
            sys.exit(str(reply))
