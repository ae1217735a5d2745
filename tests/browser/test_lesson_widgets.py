"""The widgets that only the lessons use, in real JupyterLab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

WIDGETS = ("strides_explorer", "texture_explorer", "texture_pool_explorer")


def test_the_widgets_answer_to_the_mouse(lab):
    imports = f"from tensorlab.course import {', '.join(WIDGETS)}"
    notebook = lab.run(imports, *(f"{name}()" for name in WIDGETS))

    strides = notebook.view("Strides")
    strides.get_by_label("transpose to").select_option("WHC")
    expect(strides).to_contain_text("strides (1, 4, 12)")
    strides.locator("[data-link='23']").last.hover()
    expect(strides.locator(".tl-lit")).to_have_count(3)
    expect(strides.locator(".tl-caption")).to_contain_text("3×1 + 2×4 + 1×12 = 23")

    texture = notebook.view("Texture explorer")
    notebook.slider(texture, "W").press("ArrowRight")
    expect(texture).to_contain_text("8 wide and 2 high")
    texture.locator("[data-link='0,4,0,1']").first.hover()
    expect(texture.locator(".tl-caption")).to_contain_text("x = 5, y = 0, in lane R")

    pool = notebook.view("Texture pool")
    pool.get_by_role("button", name="Allocate a frame").click()
    expect(pool).to_contain_text("1 hit, 3 misses")
    assert not notebook.errors()
