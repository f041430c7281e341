// LangGraph's own stores. Each package is imported only by its factory, since not all are always installed.

export { InMemoryStore, MemorySaver } from "@langchain/langgraph-checkpoint";

const url = process.env.STATECERT_POSTGRESQL_URL;

export async function makeSqliteSaver({ folder }) {
  const { SqliteSaver } = await import("@langchain/langgraph-checkpoint-sqlite");
  return SqliteSaver.fromConnString(`${folder}/checkpoints.db`);
}

export async function makePostgresSaver({ proxy }) {
  const { PostgresSaver } = await import("@langchain/langgraph-checkpoint-postgres");
  const saver = PostgresSaver.fromConnString(proxy(url), { schema: "langgraphjs_saver" });
  await saver.setup();
  return saver;
}

export async function makePostgresStore({ proxy }) {
  const { PostgresStore } = await import("@langchain/langgraph-checkpoint-postgres/store");
  return PostgresStore.fromConnString(proxy(url), { schema: "langgraphjs_store" });
}
