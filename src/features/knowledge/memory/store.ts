// The SQLite database of facts, as one project sees it. The first save creates the file.
import { type Database, SQLiteError } from "bun:sqlite";
import { existsSync } from "node:fs";
import { Conflict, getErrorMessage, Problem } from "../../../core/errors.ts";
import { openDatabase, StorageProblem } from "../../../store/database.ts";
import { type Fact, type FactDraft, MAX_FACTS_IN_SCOPE } from "./fact.ts";
import { extractIndexTerms } from "./terms.ts";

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
/** In this condition, `?1` is the project. */
const HOLDS_HERE = "(scope = 'user' OR project = ?1)";

type Value = string | number | Uint8Array;

export interface SavedFact {
  fact: Fact;
  /** This is false if the same fact was there already. */
  isNew: boolean;
}

export class FactStore {
  readonly #file: string;
  readonly #project: string;
  #opened: Database | undefined;

  constructor(file: string, project: string) {
    this.#file = file;
    this.#project = project;
  }

  /** Lists the facts that hold in this project, oldest first. */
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
  save(draft: FactDraft): SavedFact {
    return this.#transact(() => {
      const [duplicate] = this.#findDuplicates(draft.text, this.#project);
      if (!duplicate) return { fact: this.#insert(draft), isNew: true };
      const isCovered = duplicate.scope === draft.scope ? duplicate.text === draft.text : duplicate.scope === "user";
      return isCovered ? { fact: duplicate, isNew: false } : { fact: this.#rewrite(duplicate, draft), isNew: true };
    });
  }

  /** `revise` is given the fact as it is under the write lock. */
  edit(id: string, revise: (fact: Fact) => FactDraft): Fact | undefined {
    return this.#transactAndScrub(() => {
      const fact = this.find(id);
      if (!fact) return undefined;
      const draft = revise(fact);
      const duplicate = this.#findDuplicates(draft.text, this.#getProject(fact)).find((each) => each.id !== id);
      if (duplicate) throw new Conflict(`${duplicate.id} says that already. Delete one of the two.`);
      return this.#rewrite(fact, draft);
    });
  }

  delete(id: string): void {
    this.#transactAndScrub(() => {
      this.#all("DELETE FROM words WHERE rowid = (SELECT number FROM facts WHERE id = ?)", id);
      this.#all("DELETE FROM facts WHERE id = ?", id);
    });
  }

  /** Lists, for each stem among the terms, the ids of this project's facts that have it. */
  findByTerms(terms: string[]): string[][] {
    this.#all("DELETE FROM asked");
    this.#all("INSERT INTO asked VALUES (?)", terms.join(" "));
    const sql = `SELECT group_concat(DISTINCT id) AS ids
      FROM asked_stems CROSS JOIN stems USING (term) CROSS JOIN facts ON number = stems.doc
      WHERE ${HOLDS_HERE} GROUP BY term`;
    return this.#all<{ ids: string }>(sql, this.#project).map(({ ids }) => ids.split(","));
  }

  readVectors(embedder: string): Map<string, Float32Array> {
    const sql = `SELECT id, vector FROM facts JOIN vectors USING (number) WHERE ${HOLDS_HERE} AND embedder = ?2`;
    const rows = this.#all<{ id: string; vector: Uint8Array }>(sql, this.#project, embedder);
    return new Map(rows.map(({ id, vector }) => [id, new Float32Array(vector.slice().buffer)]));
  }

  /** Skips a fact that has been reworded or deleted meanwhile. */
  saveVectors(embedder: string, embedded: { fact: Fact; vector: Float32Array }[]): void {
    const sql = "INSERT OR REPLACE INTO vectors SELECT number, ?, ? FROM facts WHERE id = ? AND text = ?";
    // Vectors can be made again, so they are not worth a wait for another writer.
    const [previous] = this.#all<{ timeout: number }>("PRAGMA busy_timeout");
    this.#all("PRAGMA busy_timeout = 0");
    try {
      this.#transact(() => {
        for (const { fact, vector } of embedded) {
          this.#all(sql, embedder, new Uint8Array(vector.slice().buffer), fact.id, fact.text);
        }
      });
    } finally {
      this.#all(`PRAGMA busy_timeout = ${previous?.timeout}`);
    }
  }

  close(): void {
    this.#opened?.close();
  }

  #findDuplicates(text: string, project: string): Fact[] {
    const sql = `SELECT ${FACT} FROM facts WHERE ${HOLDS_HERE} AND gist = ?2 ORDER BY scope = 'user' DESC`;
    return this.#all(sql, project, toGist(text));
  }

  /** Another project's fact stays that project's when it is edited from here. */
  #getProject(fact: Fact): string {
    return fact.scope === "project" ? fact.project : this.#project;
  }

  #insert(draft: FactDraft): Fact {
    this.#checkLimit(draft, this.#project);
    const sql = "INSERT INTO facts (text, scope, author, project, saved_at, gist) VALUES (?, ?, ?, ?, ?, ?)";
    return this.#write(sql, draft, this.#project);
  }

  #rewrite(fact: Fact, draft: FactDraft): Fact {
    if (draft.scope !== fact.scope) this.#checkLimit(draft, this.#getProject(fact));
    this.#all("DELETE FROM vectors WHERE number = (SELECT number FROM facts WHERE id = ?)", fact.id);
    const sql = "UPDATE facts SET (text, scope, author, project, saved_at, gist) = (?, ?, ?, ?, ?, ?) WHERE id = ?";
    return this.#write(sql, draft, this.#getProject(fact), fact.id);
  }

  #write(sql: string, { text, scope, author }: FactDraft, project: string, ...more: Value[]): Fact {
    const values = [text, scope, author, project, Date.now(), toGist(text), ...more];
    const [{ number }] = this.#all(`${sql} RETURNING number`, ...values) as [{ number: number }];
    this.#all("INSERT OR REPLACE INTO words (rowid, terms) VALUES (?, ?)", number, extractIndexTerms(text).join(" "));
    return this.#all(`SELECT ${FACT} FROM facts WHERE number = ?`, number)[0] as Fact;
  }

  #checkLimit({ scope }: FactDraft, project: string): void {
    const sql = `SELECT count(*) AS count FROM facts WHERE ${HOLDS_HERE} AND scope = ?2`;
    if ((this.#all<{ count: number }>(sql, project, scope)[0]?.count ?? 0) < MAX_FACTS_IN_SCOPE) return;
    throw new Problem(`The ${scope} scope has ${MAX_FACTS_IN_SCOPE} facts, which is the limit. Delete some first.`);
  }

  /** Leaves nothing of what `work` removes in the index, the free pages or the journal. */
  #transactAndScrub<Result>(work: () => Result): Result {
    const result = this.#transact(() => {
      const done = work();
      this.#all("INSERT INTO words (words) VALUES ('rebuild')");
      return done;
    });
    this.#all("PRAGMA wal_checkpoint(TRUNCATE)");
    return result;
  }

  #transact<Result>(work: () => Result): Result {
    return this.#withDatabase((database) => database.transaction(work).immediate());
  }

  #all<Row>(sql: string, ...values: Value[]): Row[] {
    if (!this.#opened && !existsSync(this.#file)) return [];
    return this.#withDatabase((database) => database.query<Row, Value[]>(sql).all(...values));
  }

  /** Never throws a `StorageProblem`, which would end the run as if its log were lost. */
  #withDatabase<Result>(work: (database: Database) => Result): Result {
    try {
      if (!this.#opened) {
        const database = openDatabase(this.#file, [SCHEMA]);
        database.run(CONNECTION);
        this.#opened = database;
      }
      return work(this.#opened);
    } catch (error) {
      if (error instanceof StorageProblem) throw toProblem(this.#file, error);
      throw error instanceof SQLiteError ? toProblem(this.#file, new StorageProblem(this.#file, error)) : error;
    }
  }
}

function toProblem(file: string, problem: StorageProblem): Problem {
  if (!problem.isDamage) return new Problem(getErrorMessage(problem));
  return new Problem(`bmo's memory, ${file}, is damaged, and was left as it is. Restore it, or move it away.`);
}

/** Letter case counts only in a flag, since `-J` is not `-j`. */
function toGist(text: string): string {
  const folded = text.replace(/\S+/g, (word) => (/^\W?-/.test(word) ? word : word.toLowerCase()));
  return folded.replace(/(?<=[^\s./])[.。]$/, "");
}
