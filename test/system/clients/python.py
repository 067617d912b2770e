"""An agent written with no thought of a proxy. With each library it makes a read and a write, and prints what came of both."""
import json
import sys
import urllib.error
import urllib.request

import httpx
import requests

url = sys.argv[1]
charge = {"account": "a", "pence": 4200}
outcomes = {}

outcomes["urllib"] = {"read": json.load(urllib.request.urlopen(f"{url}/balance"))["ok"]}
try:
    urllib.request.urlopen(f"{url}/charges", json.dumps(charge).encode())
except urllib.error.HTTPError as error:
    outcomes["urllib"].update(error=str(error), body=json.load(error)["message"])

for library, failure in [(requests, requests.HTTPError), (httpx, httpx.HTTPStatusError)]:
    outcome = outcomes[library.__name__] = {"read": library.get(f"{url}/balance", timeout=60).json()["ok"]}
    try:
        library.post(f"{url}/charges", json=charge, timeout=60).raise_for_status()
    except failure as error:
        outcome.update(error=str(error), body=error.response.json()["message"])

print(json.dumps(outcomes))
