"""With the library that it is given, reads the balance at a URL, posts a charge there, and prints both answers."""
import json
import sys

library, url, charge = sys.argv[1:]


def with_aiohttp():
    import asyncio

    import aiohttp

    async def call():
        async with aiohttp.ClientSession() as session:
            print(await (await session.get(f"{url}/balance")).text())
            print(await (await session.post(f"{url}/charges", json=json.loads(charge))).text())

    asyncio.run(call())


def with_httplib2():
    import httplib2

    http = httplib2.Http()
    print(http.request(f"{url}/balance")[1].decode())
    print(http.request(f"{url}/charges", "POST", charge, {"Content-Type": "application/json"})[1].decode())


def with_stripe():
    import stripe

    stripe.api_base, stripe.api_key, stripe.enable_telemetry = url, "sk_test_1", False
    print(json.dumps(stripe.Balance.retrieve(), separators=(",", ":")))
    try:
        print(stripe.Charge.create(**json.loads(charge)))
    except stripe.error.StripeError as error:
        print(type(error).__name__, error)


globals()[f"with_{library}"]()
