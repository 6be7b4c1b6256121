import io
import os
from contextlib import redirect_stdout
from pathlib import Path

os.environ["TODO_FILE"] = "../todo.json"
Path("../todo.json").write_text('[{"n": 1, "title": "Old", "done": false}]')

from todo.cli import main


def todo(*args):
    with redirect_stdout(io.StringIO()) as output:
        main(list(args))
    return output.getvalue().splitlines()


todo("add", "Buy milk", "--tag", "Shop", "--tag", "home", "--tag", "SHOP")
todo("add", "Essay", "--tag", "homework")
todo("add", "Rest")
milk = "2. [ ] Buy milk #shop #home"
assert todo("list") == ["1. [ ] Old", milk, "3. [ ] Essay #homework", "4. [ ] Rest"], "the list is wrong"
assert todo("list", "--tag", "HOME") == [milk], "the filter is wrong"
todo("done", "2")
assert todo("list", "--tag", "shop") == ["2. [x] Buy milk #shop #home"], "finishing an item loses its tags"
assert todo("export")[:3] == ["number,title,done,tags", "1,Old,0,", "2,Buy milk,1,shop home"], "the export is wrong"
