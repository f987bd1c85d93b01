"""The sandbox's own process: scripts come in as JSON, and the last one's value or an error goes out.

A bare QuickJS context has the language alone, with no files, network, timers or modules. This file is run by
its path and imports nothing of opfarm, so that it starts quickly.
"""

import json
import sys


def main() -> None:
    import quickjs  # type: ignore[import-untyped]

    request = json.load(sys.stdin)
    context = quickjs.Context()
    context.set_memory_limit(request["bytes"])
    context.set_time_limit(request["seconds"])  # This ends a process whose parent was killed.
    *scripts, expression = request["scripts"]
    done = 0
    try:
        for script in scripts:
            # The value of a script's last statement may be one that Python cannot hold.
            context.eval(f"{script}\n;undefined")
            done += 1
        answer = {"value": context.eval(expression)}
    except quickjs.JSException as error:
        answer = {"error": str(error), "done": done}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
