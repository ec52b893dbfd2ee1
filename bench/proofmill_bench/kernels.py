"""Each prime-field kernel on each device, beside GMP and a GPU's own ceiling."""

import json
from collections.abc import Iterator

from proofmill import _native
from proofmill_bench.choices import Row, Setup
from proofmill_bench.yardstick import pow_seconds

MODULUS_BITS = (512, 1024, 2048, 3072, 4096)
ROWS = 4096


def run(setup: Setup) -> Iterator[Row]:
    measured = json.loads(_native.multiply_ceilings()) if setup.has_gpu else []
    ceilings = {ceiling["device"]: ceiling["multiplies_per_second"] for ceiling in measured}
    for bits in MODULUS_BITS:
        gmp = pow_seconds(bits)
        for figure in json.loads(_native.time_kernels(bits, setup.size(ROWS), json.dumps(setup.best))):
            ceiling, rate = ceilings.get(figure["device"]), figure["rows"] / figure["seconds"]
            products = figure["products"] / figure["seconds"]
            is_power = figure["kernel"] != "product" and ceiling is None
            yield {
                "kernel": figure["kernel"],
                "bits": bits,
                "device": figure["device"],
                "rows": figure["rows"],
                "rows_per_second": rate,
                "products_per_second": products,
                "times_gmp_per_thread": gmp * rate / setup.cores if gmp and is_power else None,
                "multiply_ceiling": ceiling,
                "share_of_ceiling": ceiling and products * figure["multiplies_per_product"] / ceiling,
                "right": figure["agrees"],
            }
