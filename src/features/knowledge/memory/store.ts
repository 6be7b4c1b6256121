import { type Database, SQLiteError } from "bun:sqlite";
import { existsSync } from "node:fs";
import { Conflict, getErrorMessage, Problem } from "../../../core/errors.ts";
import { openDatabase, StorageProblem } from "../../../store/database.ts";
import { type Draft, type Fact, MAX_FACTS_IN_SCOPE } from "./fact.ts";
import { termsOfFact } from "./terms.ts";

const SCHEMA = `
  CREATE TABLE facts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL AS ('mem_' || number),
    text TEXT NOT NULL, scope TEXT NOT NULL, author TEXT NOT NULL, project TEXT NOT NULL, saved_at INTEGER NOT NULL,
    -- The same for two wordings of one fact.
    gist TEXT NOT NULL
  ) STRICT;
  CREATE UNIQUE INDEX facts_by_id ON facts (id);
  CREATE INDEX facts_by_gist ON facts (gist);
  CREATE VIRTUAL TABLE words USING fts5 (terms, tokenize = 'porter ascii');
  CREATE TABLE vectors (
    number INTEGER NOT NULL REFERENCES facts ON DELETE CASCADE, embedder TEXT NOT NULL, vector BLOB NOT NULL,
    PRIMARY KEY (number, embedder)
  ) STRICT;`;

/** A query is stemmed by indexing it too, and so is never read as FTS5's syntax. */
const CONNECTION = `
  PRAGMA secure_delete = ON;
  PRAGMA temp_store = MEMORY;
  CREATE VIRTUAL TABLE temp.asked USING fts5 (terms, tokenize = 'porter ascii');
  CREATE VIRTUAL TABLE temp.asked_stems USING fts5vocab (temp, asked, row);
  CREATE VIRTUAL TABLE temp.stems USING fts5vocab (main, words, instance);`;

const FACT = "id, text, scope, author, project, saved_at";
/** Where `?1` is this project. */
const HOLDS_HERE = "(scope = 'user' OR project = ?1)";

type Value = string | number | Uint8Array;

export interface Saved {
  fact: Fact;
  /** False if it was there already, just so. */
  isNews: boolean;
}

/** The facts in one data folder, as one project sees them. The file is made by the first save. */
export class Store {
  readonly #file: string;
  readonly #project: string;
  #opened: Database | undefined;

  constructor(file: string, project: string) {
    this.#file = file;
    this.#project = project;
  }

  /** Those that hold here, oldest first. */
  list(): Fact[] {
    return this.#all(`SELECT ${FACT} FROM facts WHERE ${HOLDS_HERE} ORDER BY number`, this.#project);
  }

  listEverywhere(): Fact[] {
    return this.#all(`SELECT ${FACT} FROM facts ORDER BY number`);
  }

  find(id: string): Fact | undefined {
    return this.#all<Fact>(`SELECT ${FACT} FROM facts WHERE id = ?`, id)[0];
  }

  /** A fact that is saved again stays one, in the wider of its scopes. Only a save in that scope rewords it. */
  save(draft: Draft): Saved {
    return this.#transact(() => {
      const [twin] = this.#twinsOf(draft.text, this.#project);
      if (!twin) return { fact: this.#insert(draft), isNews: true };
      const isCovered = twin.scope === draft.scope ? twin.text === draft.text : twin.scope === "user";
      return isCovered ? { fact: twin, isNews: false } : { fact: this.#rewrite(twin, draft), isNews: true };
    });
  }

  /** `revise` is given the fact as it is under the write lock. */
  edit(id: string, revise: (fact: Fact) => Draft): Fact | undefined {
    return this.#erasing(() => {
      const fact = this.find(id);
      if (!fact) return undefined;
      const draft = revise(fact);
      const twin = this.#twinsOf(draft.text, this.#homeOf(fact)).find((each) => each.id !== id);
      if (twin) throw new Conflict(`${twin.id} says that already. Delete one of the two.`);
      return this.#rewrite(fact, draft);
    });
  }

  delete(id: string): void {
    this.#erasing(() => {
      this.#all("DELETE FROM words WHERE rowid = (SELECT number FROM facts WHERE id = ?)", id);
      this.#all("DELETE FROM facts WHERE id = ?", id);
    });
  }

  /** For each stem among the terms, the ids of the facts here that have it. */
  holdersOf(terms: string[]): string[][] {
    this.#all("DELETE FROM asked");
    this.#all("INSERT INTO asked VALUES (?)", terms.join(" "));
    const sql = `SELECT group_concat(DISTINCT id) AS ids
      FROM asked_stems CROSS JOIN stems USING (term) CROSS JOIN facts ON number = stems.doc
      WHERE ${HOLDS_HERE} GROUP BY term`;
    return this.#all<{ ids: string }>(sql, this.#project).map(({ ids }) => ids.split(","));
  }

  vectorsBy(embedder: string): Map<string, Float32Array> {
    const sql = `SELECT id, vector FROM facts JOIN vectors USING (number) WHERE ${HOLDS_HERE} AND embedder = ?2`;
    const rows = this.#all<{ id: string; vector: Uint8Array }>(sql, this.#project, embedder);
    return new Map(rows.map(({ id, vector }) => [id, new Float32Array(vector.slice().buffer)]));
  }

  /** Skips a fact that has been reworded or deleted meanwhile. */
  keepVectors(embedder: string, embedded: { fact: Fact; vector: Float32Array }[]): void {
    const sql = "INSERT OR REPLACE INTO vectors SELECT number, ?, ? FROM facts WHERE id = ? AND text = ?";
    // They can be made again, so they are not worth a wait for another writer.
    const [patience] = this.#all<{ timeout: number }>("PRAGMA busy_timeout");
    this.#all("PRAGMA busy_timeout = 0");
    try {
      this.#transact(() => {
        for (const { fact, vector } of embedded) {
          this.#all(sql, embedder, new Uint8Array(vector.slice().buffer), fact.id, fact.text);
        }
      });
    } finally {
      this.#all(`PRAGMA busy_timeout = ${patience?.timeout}`);
    }
  }

  close(): void {
    this.#opened?.close();
  }

  #twinsOf(text: string, project: string): Fact[] {
    const sql = `SELECT ${FACT} FROM facts WHERE ${HOLDS_HERE} AND gist = ?2 ORDER BY scope = 'user' DESC`;
    return this.#all(sql, project, gistOf(text));
  }

  /** Another project's fact stays that project's when it is edited from here. */
  #homeOf(fact: Fact): string {
    return fact.scope === "project" ? fact.project : this.#project;
  }

  #insert(draft: Draft): Fact {
    this.#checkRoom(draft, this.#project);
    const sql = "INSERT INTO facts (text, scope, author, project, saved_at, gist) VALUES (?, ?, ?, ?, ?, ?)";
    return this.#write(sql, draft, this.#project);
  }

  #rewrite(fact: Fact, draft: Draft): Fact {
    if (draft.scope !== fact.scope) this.#checkRoom(draft, this.#homeOf(fact));
    this.#all("DELETE FROM vectors WHERE number = (SELECT number FROM facts WHERE id = ?)", fact.id);
    const sql = "UPDATE facts SET (text, scope, author, project, saved_at, gist) = (?, ?, ?, ?, ?, ?) WHERE id = ?";
    return this.#write(sql, draft, this.#homeOf(fact), fact.id);
  }

  #write(sql: string, { text, scope, author }: Draft, project: string, ...more: Value[]): Fact {
    const values = [text, scope, author, project, Date.now(), gistOf(text), ...more];
    const [{ number }] = this.#all(`${sql} RETURNING number`, ...values) as [{ number: number }];
    this.#all("INSERT OR REPLACE INTO words (rowid, terms) VALUES (?, ?)", number, termsOfFact(text).join(" "));
    return this.#all(`SELECT ${FACT} FROM facts WHERE number = ?`, number)[0] as Fact;
  }

  #checkRoom({ scope }: Draft, project: string): void {
    const sql = `SELECT count(*) AS count FROM facts WHERE ${HOLDS_HERE} AND scope = ?2`;
    if ((this.#all<{ count: number }>(sql, project, scope)[0]?.count ?? 0) < MAX_FACTS_IN_SCOPE) return;
    throw new Problem(`The ${scope} scope has ${MAX_FACTS_IN_SCOPE} facts, which is the limit. Delete some first.`);
  }

  /** Leaves nothing of what `work` removes in the index, the free pages or the journal. */
  #erasing<Result>(work: () => Result): Result {
    const result = this.#transact(() => {
      const done = work();
      this.#all("INSERT INTO words (words) VALUES ('rebuild')");
      return done;
    });
    this.#all("PRAGMA wal_checkpoint(TRUNCATE)");
    return result;
  }

  #transact<Result>(work: () => Result): Result {
    return this.#guarded((database) => database.transaction(work).immediate());
  }

  #all<Row>(sql: string, ...values: Value[]): Row[] {
    if (!this.#opened && !existsSync(this.#file)) return [];
    return this.#guarded((database) => database.query<Row, Value[]>(sql).all(...values));
  }

  /** Never throws a `StorageProblem`, which would end the run as if its log were lost. */
  #guarded<Result>(work: (database: Database) => Result): Result {
    try {
      if (!this.#opened) {
        const database = openDatabase(this.#file, [SCHEMA]);
        database.run(CONNECTION);
        this.#opened = database;
      }
      return work(this.#opened);
    } catch (error) {
      if (error instanceof StorageProblem) throw unusable(this.#file, error);
      throw error instanceof SQLiteError ? unusable(this.#file, new StorageProblem(this.#file, error)) : error;
    }
  }
}

function unusable(file: string, problem: StorageProblem): Problem {
  if (!problem.isDamage) return new Problem(getErrorMessage(problem));
  return new Problem(`bmo's memory, ${file}, is damaged, and was left as it is. Restore it, or move it away.`);
}

/** Letter case counts only in a flag, since `-J` is not `-j`. */
function gistOf(text: string): string {
  const folded = text.replace(/\S+/g, (word) => (/^\W?-/.test(word) ? word : word.toLowerCase()));
  return folded.replace(/(?<=[^\s./])[.。]$/, "");
}
