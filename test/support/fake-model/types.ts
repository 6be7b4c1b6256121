// These types describe a test's script, the requests that the fake server records, and a wire.

export type WireName = "messages" | "chat" | "responses" | "gemini";

export interface Call {
  name: string;
  /** A string is sent as it is, so it can be invalid JSON. */
  args: object | string;
  id?: string;
}

export interface Answer {
  text?: string;
  thinking?: string;
  calls?: Call[];
  /**
   * This says what goes wrong halfway through the last part of the answer.
   * `cut`: the stream closes. `stall`: it goes silent. `error`: an overload is reported inside it.
   * `length`: the output limit is reached. `refusal`: the provider's filter steps in.
   */
  fault?: "cut" | "stall" | "error" | "length" | "refusal";
}

export interface HttpFault {
  status: number;
  message?: string;
  /** This is an error code, such as `insufficient_quota`. Each wire puts it where its service does. */
  code?: string;
  /** The wait is in seconds. With 0, a test of retries does not wait. */
  retryAfter?: number | string;
}

/** Events to stream just as they are, in order to mimic one server's oddities. */
export interface RawEvents {
  events: object[];
}

export type Step = Answer | HttpFault | RawEvents | Response;

export type Script = (request: SeenRequest) => Step | Promise<Step>;

/** What a request says, in a form that is the same for every wire. */
export interface View {
  model: string;
  system: string;
  tools: string[];
  userTexts: string[];
  results: { id: string; text: string }[];
  /** The texts that answer the latest assistant turn. */
  lastResults: string[];
  /** The base64 of every image, whether from the user or a tool. */
  images: string[];
  /** The reasoning that was sent back and accepted. */
  reasoning: string[];
}

export interface SeenRequest extends View {
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into the raw JSON of any wire.
  body: any;
  headers: Record<string, string>;
  url: string;
  wire: WireName;
  /** The output limit, wherever the wire keeps it. */
  outputLimit?: number;
  /** The size of the prompt, as this server counts. */
  promptTokens: number;
  /** This is `performance.now()` at the moment when the request's headers arrived. */
  receivedAt: number;
}

export interface Options {
  /** With null, the server wants no key. */
  key?: string | null;
  /** The Chat Completions side has this server's habits. The default is llama.cpp's. */
  dialect?: "llamacpp" | "deepseek" | "groq" | "openrouter" | "vllm";
  /** A prompt of more tokens than this is rejected. */
  contextWindow?: number;
  /** The server lists these as its models. Like each local server, it then also tells `contextWindow`. */
  models?: string[];
  /** The server says, as llama.cpp does, that its chat template has no place for tools. */
  dropsTools?: boolean;
  tls?: { cert: string; key: string };
}

export interface Tokens {
  prompt: number;
  cached: number;
  output: number;
}

/** A request that one wire found valid. */
export interface Accepted {
  view: View;
  /** The prompt in the order in which it is cached. */
  segments: unknown[];
  caches: boolean;
  /** The events of an answer, up to the point at which a `cut` or `stall` strikes. */
  events(answer: Answer, tokens: Tokens): object[];
}

export interface FakeWire {
  name: WireName;
  /** Throws a `Rejection` where the real service would answer 400. */
  accept(body: unknown, headers: Headers, options: Options): Accepted;
  overflow(tokens: number, limit: number): string;
  errorBody(fault: HttpFault & { message: string }): object;
  frame(event: object): string | Uint8Array;
  /** The default is the type of server-sent events. */
  contentType?: string;
  /** This text follows the last event of a stream that ends well. */
  trailer: string;
}
