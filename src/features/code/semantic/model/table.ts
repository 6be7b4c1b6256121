/** A vector for each token, row after row. A number's worth is its distance from `zero`. */
export interface Table {
  rows: number;
  width: number;
  values: Uint8Array | Int8Array | Float16Array | Float32Array;
  zero: number;
}
