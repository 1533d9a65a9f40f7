"""The Open Inference Protocol's usual clients. scripts/check-clients installs and runs them."""

import asyncio

import kserve
import numpy as np
import tritonclient.http as triton
from openapi_spec_validator import validate
from serve_test import ROW, ServerTest
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ROWS = [ROW, ROW | {"user": "Zoë", "price": None, "tags": ["c"]}]
COLUMNS = {
    "user": np.array(["u1", "Zoë"], object),
    "price": np.array([2.5, np.nan], np.float32),
    "day": np.array([ROW["day"]] * 2, object),
    "tags": np.array([["a", "b"], ["c", ""]], object),
}
VISITORS = {"user": np.array(["u1", ""], object), "history": np.array([[""], ["i3"]], object)}


def texts(array):
    return [each.decode() if isinstance(each, bytes) else each for each in np.ravel(array)]


class ClientsTest(ServerTest):
    def setUp(self):
        super().setUp()
        self.serve("shop.weft", "many ways.weft", "films.weft")
        self.expected = self.predicted("shop.weft", ROWS)
        self.items = [
            line["item"]
            for who in (["--for", "u1"], ["--history", "i3"])
            for line in self.printed("recommend", "films.weft", *who, "--top", 3)
        ]

    def assert_predicts(self, labels, probabilities):
        self.assertEqual(texts(labels), [row["prediction"] for row in self.expected])
        expected = np.array([list(row.values())[1:] for row in self.expected], np.float32)
        np.testing.assert_array_equal(probabilities, expected)

    def test_tritonclient(self):
        client = triton.InferenceServerClient(f"127.0.0.1:{self.port}")
        self.assertTrue(client.is_server_live() and client.is_server_ready())
        self.assertTrue(client.is_model_ready("many ways") and client.is_model_ready("shop", "1"))
        self.assertFalse(client.is_model_ready("absent"))
        self.assertIn("binary_tensor_data", client.get_server_metadata()["extensions"])
        inputs = client.get_model_metadata("shop")["inputs"]
        self.assertEqual([each["name"] for each in inputs], list(COLUMNS))

        def infer(model, columns, binary=True, **more):
            inputs = [
                triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
                for name, array in columns.items()
            ]
            for each, array in zip(inputs, columns.values(), strict=True):
                each.set_data_from_numpy(array, binary_data=binary)
            return client.infer(model, inputs, **more)

        mixed = [
            triton.InferRequestedOutput("probabilities"),
            triton.InferRequestedOutput("prediction", binary_data=False),
        ]
        for binary, outputs in (True, None), (False, None), (True, mixed):
            result = infer("shop", COLUMNS, binary, outputs=outputs, request_id="7")
            self.assert_predicts(result.as_numpy("prediction"), result.as_numpy("probabilities"))
            self.assertEqual(result.get_response()["id"], "7")
        result = infer("many ways", COLUMNS)
        self.assertEqual(result.as_numpy("spent.quantiles").shape, (2, 2))
        self.assertEqual(result.as_numpy("kinds.prediction").dtype, np.int64)
        result = infer("films", VISITORS, parameters={"top": 3})
        self.assertEqual(texts(result.as_numpy("items")), self.items)
        with self.assertRaisesRegex(InferenceServerException, "row 2, column 'price'"):
            infer("shop", COLUMNS | {"price": np.array(["1", "two"], object)})

    def test_kserve(self):
        url = f"http://127.0.0.1:{self.port}"

        async def ask():
            client = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2"))
            self.assertTrue(await client.is_server_live(url) and await client.is_server_ready(url))
            self.assertTrue(await client.is_model_ready(url, "shop"))

            async def infer(model, columns, binary, **parameters):
                inputs = [
                    kserve.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
                    for name, array in columns.items()
                ]
                for each, array in zip(inputs, columns.values(), strict=True):
                    each.set_data_from_numpy(array, binary_data=binary)
                parameters["binary_data_output"] = binary
                request = kserve.InferRequest(model, inputs, parameters=parameters)
                response = await client.infer(url, request, model_name=model)
                return [output.as_numpy() for output in response.outputs]

            for binary in True, False:
                self.assert_predicts(*await infer("shop", COLUMNS, binary))
                items, _ = await infer("films", VISITORS, binary, top=3)
                self.assertEqual(texts(items), self.items)
            await client.close()

        asyncio.run(ask())

    def test_the_openapi_document_is_valid(self):
        validate(self.answer("/openapi.json"))
