"""Fills in a starter as a user would: each edit is a text to find, and what to put in its place."""

UNWRITTEN = {
    "python": "raise NotImplementedError\n",
    "typescript": "throw new NotImplemented();\n",
    "go": "return nil, ErrNotImplemented\n",
    "rust": "not_implemented()\n",
}
# A durable store for odd_names. An edit that is only a text is the body of the next unwritten call.
ODD_NAMES = {
    "python": [
        ("import calls", "import json\nfrom pathlib import Path\n\nimport calls"),
        ("self.config:", 'self.file = Path(opening["dir"], opening["store"])\n        self.config:'),
        ("capabilities=[]", 'capabilities=["durable"]'),
        """self.file.with_suffix(".new").write_text(json.dumps(call.params["value"]))
        self.file.with_suffix(".new").replace(self.file)
        return {"outcome": "ok"}""",
        'return {"outcome": "ok", "value": json.loads(self.file.read_text()) if self.file.exists() else None}',
    ],
    "typescript": [
        ("class Store {", 'import * as fs from "node:fs";\n\nclass Store {\n  file = "";'),
        ("return new Store();", "return Object.assign(new Store(), { file: `${opening.dir}/${opening.store}` });"),
        ("capabilities: []", 'capabilities: ["durable"]'),
        """fs.writeFileSync(`${this.file}.new`, JSON.stringify(call.params.value));
    fs.renameSync(`${this.file}.new`, this.file);
    return { outcome: "ok" };""",
        """const value = fs.existsSync(this.file) ? JSON.parse(fs.readFileSync(this.file, "utf8")) : null;
    return { outcome: "ok", value };""",
    ],
    "go": [
        ('import "log"', 'import (\n"encoding/json"\n"log"\n"os"\n)'),
        ("store struct{}", "store struct{ file string }"),
        ("&store{}", '&store{opening.Dir + "/" + opening.Store}'),
        ("[]string{}", '[]string{"durable"}'),
        """encoded, _ := json.Marshal(params.Value)
        if err := os.WriteFile(s.file+".new", encoded, 0o600); err != nil { return nil, err }
        return ReplyOk{}, os.Rename(s.file+".new", s.file)""",
        """encoded, err := os.ReadFile(s.file)
        if os.IsNotExist(err) { return ReplyOk{}, nil }
        return ReplyOk{Value: json.RawMessage(encoded)}, err""",
    ],
    "rust": [
        ("struct Store {}", "struct Store { file: std::path::PathBuf }"),
        ("Ok(Self {})", "Ok(Self { file: opening.dir.join(opening.store) })"),
        ("capabilities: &[]", 'capabilities: &["durable"]'),
        """std::fs::write(self.file.with_extension("new"), serde_json::to_vec(&params.value)?)?;
        std::fs::rename(self.file.with_extension("new"), &self.file)?;
        Ok(Reply::Ok { value: None })""",
        """let value = std::fs::read(&self.file).ok().map(|bytes| serde_json::from_slice(&bytes));
        Ok(Reply::Ok { value: value.transpose()? })""",
    ],
}


def write(language, folder, edits):
    [adapter] = [*folder.glob("adapter.*"), *folder.glob("src/main.rs")]
    source = adapter.read_text()
    for edit in edits:
        old, new = (UNWRITTEN[language], f"{edit}\n") if isinstance(edit, str) else edit
        assert old in source
        source = source.replace(old, new, 1)
    adapter.write_text(source)
