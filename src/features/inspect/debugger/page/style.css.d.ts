// The style sheet is imported as text.
declare const text: string;
export default text;
