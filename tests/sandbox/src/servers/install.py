"""Usage: install.py PREFIX SPEC. Installs one conda-forge package with py-rattler."""

import asyncio
import os
import sys

import rattler


async def main(prefix, spec):
    records = await rattler.solve(
        ["conda-forge"], [spec], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# The library's threads can crash an interpreter that is shutting down.
os._exit(0)
