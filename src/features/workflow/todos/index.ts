// The `todos` tool keeps the model's checklist for a task of several steps.
import * as v from "valibot";
import { defineFeature, operation } from "../../../agent/index.ts";
import { TODO_STATUSES, type Todo, type View } from "../../../core/events.ts";
import { formatTodo, plural } from "../../../core/format.ts";

const TodoInput = v.object({
  content: v.pipe(v.string(), v.nonEmpty(), v.maxLength(1000)),
  status: v.optional(v.picklist(TODO_STATUSES), "pending"),
});

const todoList: View<{ todos: Todo[] }> = {
  name: "todoList",
  initial: () => ({ todos: [] }),
  on: { "todos.set": (list, { todos }) => Object.assign(list, { todos }) },
};

const todosTool = operation({
  summary:
    "Show or keep the checklist of a task of several steps. Send the whole list to replace it, or nothing to read it.",
  input: v.object({ todos: v.optional(v.pipe(v.array(TodoInput), v.maxLength(200))) }),
  names: { tool: "todos", slash: "todos" },
  kind: "think",
  listing: "indexed",
  run: ({ todos }, { session }) => {
    if (todos) session.append("todos.set", { todos });
    return session.fold(todoList);
  },
  render: ({ todos }) => todos.map(formatTodo).join("\n") || "The list is empty.",
});

export const todosFeature = defineFeature({
  name: "todos",
  scope: "tree",
  create: () => ({
    operations: [todosTool],
    cues(session) {
      const open = session.fold(todoList).todos.filter((todo) => todo.status !== "completed");
      const first = open.find((todo) => todo.status === "in_progress") ?? open[0];
      if (!first) return [];
      const text = `${plural(open.length, "todo")} open, first: ${first.content}`;
      return [{ actor: "agent", kind: "todo", text, next: "A prompt to go on takes it up. /todos shows the list." }];
    },
  }),
});
