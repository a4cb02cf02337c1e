import js from "@eslint/js";
import typescript from "typescript-eslint";

export default typescript.config(js.configs.recommended, typescript.configs.strict, {
	rules: {
		// Names from a profiled program must stay text.
		"no-restricted-properties": [
			"error",
			...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property })),
		],
	},
});
