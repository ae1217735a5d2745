"""Lines in the cells of a real Jupyter kernel."""

import ast

from jupyter_client.manager import start_new_kernel

CELLS = [
    "import numpy as np, tensorlab as tl\n\ndef first(t):\n    return t[0]",
    "x = tl.Tensor(np.ones(1000, 'float32'), device='cpu')\ntrace = tl.Trace()",
    """\
%config InteractiveShell.cache_size = 0
with trace:
    first(x.copy())
    for _ in range(3):
        values = await x.read_async()
        doubled = 2 * values
        x = tl.Tensor(doubled, device="cpu")""",
    "print([(finding.kind, finding.where) for finding in trace.findings()])",
    "print({event.code for event in trace.events if event.kind == 'download'})",
]


def test_findings_name_the_cell_and_its_line():
    manager, client = start_new_kernel(startup_timeout=120)
    printed = []
    try:
        for cell in CELLS:
            reply = client.execute_interactive(
                cell, output_hook=lambda message: printed.append(message["content"]), timeout=120
            )
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    lines = "".join(content.get("text", "") for content in printed).splitlines()
    findings, code = map(ast.literal_eval, lines)
    assert findings == [("round_trip", "In[3]:5"), ("element_download", "In[1]:4")]
    assert code == {"return t[0]", "values = await x.read_async()"}
