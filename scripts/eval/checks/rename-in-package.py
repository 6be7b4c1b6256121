from pathlib import Path

import directory
from directory import accounts, audit, reports, rpc

assert not hasattr(accounts, "get_user") and not hasattr(directory, "get_user"), "get_user is still there"
assert directory.load_account(7)["name"] == "admin"
assert sorted(directory.__all__) == ["get_user_agent", "load_account"], "__all__ is wrong"
assert directory.get_user_agent({}) == "unknown"
assert reports.manager_of(8) == "admin"
assert rpc.handle({"method": "get_user", "params": [7]}) == {"result": accounts.ACCOUNTS[7]}, "deployed clients break"
assert rpc.handle({"method": "count", "params": []}) == {"result": 2}
assert "error" in rpc.handle({"method": "get_user_agent", "params": [{}]}), "more can be called than before"
assert audit.describe("user", 8) == "user intern"
assert "directory.load_account(7)" in Path("README.md").read_text(), "the README has the old name"
